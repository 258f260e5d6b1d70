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
// OpenCode retries a failed request without ending the turn. A rate limit is reported at once.
// After any other failure, the first few tries often succeed.
const RATE_LIMIT = /rate.?limit|usage limit|too many requests|quota|\b429\b/i
const RETRIES_BEFORE_REPORT = 3

// Resolves to what morse printed, or to "". It never rejects: morse must not fail a turn.
const runHook = (event, details, ...flags) =>
  new Promise((resolve) => {
    const child = execFile(HOOK[0], [...HOOK.slice(1), ...flags], (_, out) => resolve(out.trim()))
    child.stdin.on("error", () => {})
    child.stdin.end(JSON.stringify({ hook_event_name: event, ...details }))
  })

// Mail is saved in the metadata of the prompt that announced it, which the model is not sent.
const mailOf = (part) => part.metadata?.morse

// Returns a message that shows mail as a tool's result, apart from the user's words.
const mailMessage = ({ id, sessionID, model, time }, { tool, input, output }) => ({
  info: { id: `${id}m`, sessionID, role: "assistant", parentID: id, time, ...model },
  parts: [{ type: "tool", tool, callID: `call_${id}`, state: { status: "completed", input, output, time: {} } }],
})

const briefingMessage = ({ id, sessionID, time }, text) => ({
  info: { id: `${id}m`, sessionID, role: "user", time },
  parts: [{ type: "text", text, synthetic: true }],
})

const usageOf = ({ input, output, reasoning, cache }) => ({
  input: input + cache.write,
  output: output + reasoning,
  cached: cache.read,
})

const failureOf = ({ name, data }) => ({
  error: data?.message ?? name,
  is_rate_limit: data?.statusCode === 429,
  resets_in: Number(data?.responseHeaders?.["retry-after"]) || undefined,
})

export const Morse = async ({ client, directory }) => {
  if (!process.env.MORSE_AGENT) return {}
  // Under `morse join` a project's own plugin would only repeat the launch's.
  if (process.env.MORSE_HARNESS && HOOK.includes("--project")) return {}
  let latest // the person's latest message: a wake keeps its session, agent and model
  let briefed // the id of the session that was briefed last
  let inTurn = false
  let watching = false
  let retrying = false
  let isWakeUnsaved = false // morse has handed mail over, and OpenCode has yet to save it
  let ending = {} // what the turn's end will report: the last words, and any failure
  let reply // the id of the model's latest message
  let size = {} // the tokens in the conversation's context, and the model's window
  const used = new Set() // the sessions that have made a request in this turn, subagents' too
  const briefings = new Map() // for each compacted session, the briefing that follows its summary
  const prompts = new Set() // the permission prompts that are open
  let pending = Promise.resolve()

  const hook = (event, details = {}, ...flags) =>
    runHook(event, { cwd: directory, session_id: latest?.sessionID, ...details }, ...flags)

  // Hooks run one at a time, so that morse learns of turns in the order in which they happen.
  const inOrder = (work) => (pending = pending.then(work).catch(() => {}))

  const isSubagent = async (id) => (await client.session.get({ path: { id } })).data?.parentID

  const startTurn = ({ prompt, mail }) => {
    const { sessionID, agent, model } = latest
    const part = { type: "text", text: prompt, synthetic: !SHOWS_WAKES, metadata: mail && { morse: mail } }
    const body = { agent, model, variant: model?.variant, parts: [part] }
    return client.session.promptAsync({ path: { id: sessionID }, body })
  }

  const watch = async () => {
    if (watching || !WAKES) return
    watching = true
    const printed = await hook("session.idle", {}, "--watch")
    watching = false
    if (!printed) return
    const notice = JSON.parse(printed)
    isWakeUnsaved = Boolean(notice.mail)
    await startTurn(notice)
  }

  // Returns each session's running totals. OpenCode has 0 for a cost or window that it does not know.
  const usage = async () => {
    const totals = {}
    for (const id of used) {
      const { data } = await client.session.get({ path: { id } })
      if (!data?.tokens) continue
      totals[id] = { ...usageOf(data.tokens), cost: data.cost || undefined, ...(id === latest?.sessionID && size) }
    }
    used.clear()
    return totals
  }

  // Returns the briefing if the session has just been opened or switched to, and else "".
  const brief = async (id) => {
    if (id === briefed) return ""
    briefed = id
    size = {}
    const { data } = await client.session.messages({ path: { id }, query: { limit: 1 } })
    await client.mcp.status() // starts morse's server, through which the agent joins
    return hook("SessionStart", { source: data?.length ? "resume" : "startup" })
  }

  const toolHook = async (event, { tool, sessionID }, args) => {
    const isEdit = event === "tool.execute.before" && EDIT_TOOLS.includes(tool)
    // An agent that parks may never end its turn, so each park reports its usage.
    const isPark = event === "tool.execute.before" && tool.endsWith("morse_wait")
    if (MARKER && !isEdit && !isPark && !existsSync(MARKER)) return ""
    return inOrder(async () => {
      const agent_id = (await isSubagent(sessionID)) && sessionID
      return hook(event, { tool_name: tool, tool_input: args, agent_id, usage: isPark && (await usage()) })
    })
  }

  const report = (event, details) => inOrder(() => hook(event, details))

  const endTurn = () => {
    // An interrupt reports idleness twice.
    if (!inTurn || ENDS_WITH_TURN) return
    inTurn = false
    prompts.clear()
    const details = ending
    ending = {}
    inOrder(async () => {
      const printed = await hook("session.idle", { ...details, usage: await usage() })
      // Not awaited: the new turn's own hook is next in this queue.
      ;(printed ? startTurn(JSON.parse(printed)) : watch()).catch(() => {})
    })
  }

  const onRetry = ({ attempt, message }) => {
    if (retrying || (attempt < RETRIES_BEFORE_REPORT && !RATE_LIMIT.test(message))) return
    retrying = true
    report("session.error", { error: message })
  }

  const recover = () => {
    if (retrying) report("recovered")
    retrying = false
  }

  const onError = (error) => {
    if (isWakeUnsaved) report("wake.lost")
    isWakeUnsaved = false
    if (error.name === "MessageAbortedError") return
    retrying = false
    if (inTurn && !ENDS_WITH_TURN) ending = { ...ending, ...failureOf(error) }
    else report("session.error", failureOf(error))
  }

  const onReply = ({ id, tokens }) => {
    reply = id
    const { input, output, cached } = usageOf(tokens)
    size.context = input + output + cached || size.context
  }

  const onPart = (part) => {
    if (isWakeUnsaved && mailOf(part)) {
      isWakeUnsaved = false
      report("wake.saved")
    } else if (part.type === "step-start") {
      recover()
    } else if (part.type === "text" && part.messageID === reply) {
      ending.last_assistant_message = part.text
    }
  }

  const reopen = async ({ id, opening }) => {
    const { data } = await client.session.messages({ path: { id } })
    latest ??= data?.findLast(({ info }) => info.role === "user")?.info ?? { sessionID: id }
    if (!inTurn) await startTurn({ prompt: opening })
  }
  // Not awaited: OpenCode answers no request until its plugins have loaded.
  if (RESUMED) setTimeout(() => reopen(RESUMED).catch(() => {}))

  return {
    "chat.message": ({ sessionID }, { message, parts }) =>
      inOrder(async () => {
        if (await isSubagent(sessionID)) return
        latest = message
        inTurn = true
        // Morse began this turn itself. Telling it so would confirm mail that is not saved yet.
        if (parts.some(mailOf)) return
        const prompt = parts.filter((part) => !part.synthetic).map((part) => part.text ?? "").join("")
        const briefing = await brief(sessionID).catch(() => "")
        const text = [briefing, await hook("chat.message", { prompt })].filter(Boolean).join("\n")
        const id = `${parts.at(-1).id}m`
        if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true })
      }),

    "chat.params": async ({ sessionID, agent, model }) => {
      used.add(sessionID)
      if (sessionID === latest?.sessionID && agent === latest.agent) size.window = model.limit?.context || undefined
    },

    // The request after a compaction does not wait for `session.compacted`, so the briefing is got first.
    "experimental.session.compacting": ({ sessionID }) =>
      inOrder(async () => {
        if (sessionID === latest?.sessionID) briefings.set(sessionID, await hook("SessionStart", { source: "compact" }))
      }),

    // OpenCode does not save what is added here, so it is added to every request.
    "experimental.chat.messages.transform": async (_, { messages }) => {
      for (let index = messages.length - 1; index >= 0; index--) {
        const { info, parts } = messages[index]
        const mail = info.role === "user" && parts.map(mailOf).find(Boolean)
        const briefing = info.summary === true && briefings.get(info.sessionID)
        if (mail) messages.splice(index + 1, 0, mailMessage(info, mail))
        if (briefing) messages.splice(index + 1, 0, briefingMessage(info, briefing))
      }
    },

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
      } else if (type === "message.updated" && properties.info.role === "assistant" && !properties.info.summary) {
        onReply(properties.info)
      } else if (type === "message.part.updated") {
        onPart(properties.part)
      } else if (type === "session.status" && properties.status.type === "retry") {
        onRetry(properties.status)
      } else if (type === "session.error" && properties.error) {
        onError(properties.error)
      } else if (type === "session.compacted") {
        ending = {} // a context that overflowed is told as an error, which the compaction has mended
      } else if (type === "session.idle") {
        recover()
        endTurn()
      }
    },
  }
}
