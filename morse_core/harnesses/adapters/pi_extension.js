// Written by morse: loads its tools, tells it when a turn starts and ends, and passes on its notices.
import { execFile } from "node:child_process"
import { existsSync } from "node:fs"
import { homedir } from "node:os"

// Under `morse join`, `marker` is a file that exists whenever a tool call concerns morse.
// Morse is asked before each call of `editTools`, even with no marker file.
const SETTINGS = {}
const WAKES = process.env.MORSE_IDLE === "wake"
const RATE_LIMIT = /rate.?limit|usage limit|too many requests|\b429\b/i

// Resolves to what morse printed, or to "". It never rejects: morse must not fail a turn.
const runHook = (payload, flags = [], signal = undefined) =>
  new Promise((resolve) => {
    const [program, ...words] = SETTINGS.hook
    const child = execFile(program, [...words, ...flags], { signal }, (_, out) => resolve(out.trim()))
    child.stdin.on("error", () => {})
    child.stdin.end(JSON.stringify(payload))
  })

const notice = (content) => ({ customType: "morse", content, display: true })

// Pi's tools drop a leading @ from a path, and expand ~.
const plainPath = (path) => String(path ?? "").replace(/^@/, "").replace(/^~(?=\/)/, homedir)

// Returns the conversation's running totals, by its id. Pi has 0 for a cost that it does not know.
const usage = (ctx) => {
  const requests = ctx.sessionManager.getEntries().flatMap((entry) => entry.message?.usage ?? entry.usage ?? [])
  if (!requests.length) return undefined
  const sum = (figure) => requests.reduce((total, request) => total + (figure(request) || 0), 0)
  const { tokens, contextWindow } = ctx.getContextUsage() ?? {}
  const totals = {
    input: sum(({ input, cacheWrite }) => input + cacheWrite),
    output: sum(({ output }) => output),
    cached: sum(({ cacheRead }) => cacheRead),
    cost: sum(({ cost }) => cost?.total) || undefined,
  }
  return { [ctx.sessionManager.getSessionId()]: { ...totals, context: tokens, window: contextWindow } }
}

export default function (pi) {
  // Under `morse join` a project's own extension would only repeat the launch's.
  if (process.env.MORSE_HARNESS && SETTINGS.hook.includes("--project")) return
  if (SETTINGS.server) pi.registerMcpServer("morse", SETTINGS.server)
  if (!process.env.MORSE_AGENT) return

  // Pi loads the extension afresh for each conversation, and the old copy must then stop acting.
  const ended = new AbortController()
  let protocol = ""
  let last // the model's latest message
  let isBriefed = false
  let hasCalledTool = false
  let inTurn = false
  let watching = false
  let pending = Promise.resolve()

  // Hooks run one at a time, so that morse learns of turns in the order in which they happen.
  const hook = (event, ctx, details = {}) => {
    // Only a conversation that Pi has saved can be resumed.
    const isSaved = existsSync(ctx.sessionManager.getSessionFile() ?? "")
    const session_id = isSaved ? ctx.sessionManager.getSessionId() : undefined
    const payload = { hook_event_name: event, cwd: ctx.cwd, session_id, ...details }
    return (pending = pending.then(() => runHook(payload)))
  }

  // Returns the briefing if this is the conversation's first turn since Pi opened it, and else "".
  const brief = async (ctx) => {
    if (isBriefed) return ""
    isBriefed = true
    const isResumed = ctx.sessionManager.getEntries().some((entry) => entry.message?.role === "assistant")
    return hook("SessionStart", ctx, { source: isResumed ? "resume" : "startup" })
  }

  const startTurn = (text) => {
    if (ended.signal.aborted) return
    pi.sendMessage(notice(text), { triggerTurn: true, deliverAs: "followUp" })
  }

  const watch = async (cwd) => {
    if (watching || !WAKES) return
    watching = true
    const text = await runHook({ hook_event_name: "agent_settled", cwd }, ["--watch"], ended.signal)
    watching = false
    if (text) startTurn(text)
  }

  const idle = async (ctx, details) => {
    const { cwd } = ctx
    const text = await hook("agent_settled", ctx, details)
    if (text) startTurn(text)
    else watch(cwd)
  }

  const toolHook = ({ type, toolName, input }, ctx) => {
    const isEdit = type === "tool_call" && SETTINGS.editTools.includes(toolName)
    if (SETTINGS.marker && !isEdit && !existsSync(SETTINGS.marker)) return ""
    const tool_input = isEdit ? { path: plainPath(input.path) } : input
    return hook(type, ctx, { tool_name: toolName, tool_input })
  }

  pi.on("session_start", async ({ type, reason }, ctx) => {
    protocol = await hook(type, ctx)
    // A launch has a first prompt. A later conversation has a new server, and begins idle.
    if (reason !== "startup" && WAKES && !inTurn) await idle(ctx)
  })

  pi.on("session_shutdown", () => ended.abort())

  pi.on("before_agent_start", async ({ type, prompt, systemPromptOptions }, ctx) => {
    inTurn = true
    // --append-system-prompt would displace the person's APPEND_SYSTEM.md.
    if (protocol) systemPromptOptions.sections.morse = protocol
    const text = [await brief(ctx), await hook(type, ctx, { prompt })].filter(Boolean).join("\n")
    if (text) return { message: notice(text) }
  })

  // Morse learns the conversation's id now, since the first turn may be a long one.
  pi.on("tool_execution_start", ({ type }, ctx) => {
    if (!hasCalledTool) hook(type, ctx)
    hasCalledTool = true
  })

  pi.on("tool_call", async (event, ctx) => {
    const printed = await toolHook(event, ctx)
    if (!printed) return
    const refusal = JSON.parse(printed)
    return { block: true, reason: refusal.reason, terminate: refusal.ends_turn }
  })

  pi.on("tool_result", async (event, ctx) => {
    // What a script's own calls return goes to the script, and may never reach the model.
    const text = event.parentToolCallId ? "" : await toolHook(event, ctx)
    if (text) return { content: [...event.content, { type: "text", text }] }
  })

  // Pi asks no permission itself, but another extension may.
  for (const type of ["ui_prompt_start", "ui_prompt_end"]) {
    pi.on(type, ({ title }, ctx) => void (inTurn && hook(type, ctx, { title })))
  }

  pi.on("agent_end", ({ messages }) => {
    last = messages.findLast((message) => message.role === "assistant")
  })

  pi.on("agent_settled", async ({ aborted }, ctx) => {
    inTurn = false
    // Print mode exits when its turn ends, so a notice given then would be lost.
    if (!ctx.hasUI) return
    const error = last?.stopReason === "error" && !aborted ? last.errorMessage : undefined
    await idle(ctx, {
      error,
      is_rate_limit: RATE_LIMIT.test(error ?? ""),
      last_assistant_message: last?.content.map((part) => part.text ?? "").join(""),
      usage: usage(ctx),
    })
  })
}
