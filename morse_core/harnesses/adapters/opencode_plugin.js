// Written by morse: tells it when a turn starts and ends, and passes on its notices.
import { execFile } from "node:child_process"
import { existsSync } from "node:fs"

const HOOK = ["morse", "hook", "opencode"]
// Under `morse join`, a file that exists whenever a tool call concerns morse.
const MARKER = null
// The tools that edit files. Morse is asked before each such call, even with no marker file.
const EDIT_TOOLS = null
// The session that this launch reopens, and its first turn: a reopened session ignores --prompt.
const RESUMED = null
// Whether a wake is shown as an ordinary prompt.
const SHOWS_WAKES = null
const WAKES = process.env.MORSE_IDLE === "wake"
// `opencode run` exits when its turn ends, so a notice given then would be lost.
const ENDS_WITH_TURN = process.argv.includes("run")
// OpenCode retries a rate limit without ending the turn. The first few tries often succeed.
const RETRIES_BEFORE_REPORT = 3

// Resolves to what morse printed, or to "". It never rejects: morse must not fail a turn.
const runHook = (event, details, ...flags) =>
  new Promise((resolve) => {
    const child = execFile(HOOK[0], [...HOOK.slice(1), ...flags], (_, out) => resolve(out.trim()))
    child.stdin.on("error", () => {})
    child.stdin.end(JSON.stringify({ hook_event_name: event, ...details }))
  })

export const Morse = async ({ client, directory }) => {
  if (!process.env.MORSE_AGENT) return {}
  // Under `morse join` a project's own plugin would only repeat the launch's.
  if (process.env.MORSE_HARNESS && HOOK.includes("--project")) return {}
  let latest // the person's latest message: a wake keeps its session, agent and model
  let inTurn = false
  let watching = false
  let retrying = false
  const prompts = new Set() // the permission prompts that are open
  let pending = Promise.resolve()

  const hook = (event, details = {}, ...flags) =>
    runHook(event, { cwd: directory, session_id: latest?.sessionID, ...details }, ...flags)

  // Hooks run one at a time, so that morse learns of turns in the order in which they happen.
  const inOrder = (work) => (pending = pending.then(work).catch(() => {}))

  const isSubagent = async (id) => (await client.session.get({ path: { id } })).data?.parentID

  const startTurn = (text) => {
    const { sessionID, agent, model } = latest
    const body = { agent, model, variant: model?.variant, parts: [{ type: "text", text, synthetic: !SHOWS_WAKES }] }
    return client.session.promptAsync({ path: { id: sessionID }, body })
  }

  const watch = async () => {
    if (watching || !WAKES) return
    watching = true
    const text = await hook("session.idle", {}, "--watch")
    watching = false
    if (text) await startTurn(text)
  }

  const toolHook = async (event, { tool, sessionID }, args) => {
    const isEdit = event === "tool.execute.before" && EDIT_TOOLS.includes(tool)
    if (MARKER && !isEdit && !existsSync(MARKER)) return ""
    return inOrder(async () => {
      const agent_id = (await isSubagent(sessionID)) && sessionID
      return hook(event, { tool_name: tool, tool_input: args, agent_id })
    })
  }

  const report = (event, details) => inOrder(() => hook(event, details))

  const endTurn = () => {
    // An interrupt reports idleness twice.
    if (!inTurn || ENDS_WITH_TURN) return
    inTurn = false
    prompts.clear()
    inOrder(async () => {
      const text = await hook("session.idle")
      // Not awaited: the new turn's own hook is next in this queue.
      ;(text ? startTurn(text) : watch()).catch(() => {})
    })
  }

  const reopen = async ({ id, opening }) => {
    const { data } = await client.session.messages({ path: { id } })
    latest ??= data?.findLast(({ info }) => info.role === "user")?.info ?? { sessionID: id }
    if (!inTurn) await startTurn(opening)
  }
  // Not awaited: OpenCode answers no request until its plugins have loaded.
  if (RESUMED) setTimeout(() => reopen(RESUMED).catch(() => {}))

  return {
    "chat.message": ({ sessionID }, { message, parts }) =>
      inOrder(async () => {
        if (await isSubagent(sessionID)) return
        latest = message
        inTurn = true
        const prompt = parts.filter((part) => !part.synthetic).map((part) => part.text ?? "").join("")
        const text = await hook("chat.message", { prompt })
        const id = `${parts.at(-1).id}m`
        if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true })
      }),

    "tool.execute.before": async (call, { args }) => {
      const printed = await toolHook("tool.execute.before", call, args)
      if (!printed) return
      const refusal = JSON.parse(printed)
      if (refusal.ends_turn) await client.session.abort({ path: { id: call.sessionID } })
      throw new Error(refusal.reason)
    },

    "tool.execute.after": async (call, result) => {
      const text = await toolHook("tool.execute.after", call)
      // An MCP tool's result is a list of parts, and a built-in tool's is a string.
      if (text && result.content) result.content.push({ type: "text", text })
      else if (text) result.output += `\n\n${text}`
    },

    event: async ({ event: { type, properties } }) => {
      if (type === "permission.asked") {
        prompts.add(properties.id)
        report(type, { tool_name: properties.permission, tool_input: { command: properties.patterns?.join(" ") } })
      } else if (type === "permission.replied") {
        prompts.delete(properties.requestID)
        if (!prompts.size) report("recovered")
      } else if (!latest || properties?.sessionID !== latest.sessionID) {
        return
      } else if (type === "session.status" && properties.status.attempt >= RETRIES_BEFORE_REPORT) {
        retrying = true
        report("session.error", { error: properties.status.message })
      } else if (type === "session.error" && properties.error?.name !== "MessageAbortedError") {
        retrying = false
        report(type, { error: properties.error?.data?.message ?? properties.error?.name })
      } else if (type === "session.idle" || type === "message.part.delta") {
        if (retrying) report("recovered")
        retrying = false
        if (type === "session.idle") endTurn()
      }
    },
  }
}
