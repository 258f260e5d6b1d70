// Written by morse: wakes an idle Copilot CLI, and reports what its hooks do not.
import { execFile } from "node:child_process"
import { existsSync } from "node:fs"
import { joinSession } from "@github/copilot-sdk/extension"

const HOOK = ["morse", "hook", "copilot"]
// A file that exists whenever a tool call concerns morse.
const MARKER = null

const session = await joinSession()
let pending = Promise.resolve()
let watcher
let reportingIdle = false

// Resolves to what morse printed, or to "". Only this launch loads the extension, so `detached`
// spares morse from checking whose harness it is.
const hook = (event, details = {}, ...flags) =>
  new Promise((resolve) => {
    const child = execFile(HOOK[0], [...HOOK.slice(1), ...flags], (_, out) => resolve(out.trim()))
    if (flags.length) watcher = child
    child.stdin.on("error", () => {})
    child.stdin.end(JSON.stringify({ hook_event_name: event, detached: true, ...details }))
  })

// Reports run one at a time, so that morse learns of events in the order in which they happen.
const report = (event, details) => (pending = pending.then(() => hook(event, details)))

const watch = async () => {
  if (watcher || process.env.MORSE_IDLE !== "wake") return
  const prompt = await hook("session.idle", {}, "--watch")
  watcher = undefined
  if (prompt) await session.send({ prompt })
}

session.on(({ type, data, agentId }) => {
  // Most permissions are granted with no prompt, and leave morse nothing to clear.
  if (type === "permission.completed") {
    if (existsSync(MARKER)) report(type)
  } else if (type === "session.error" && !agentId) {
    report(type, { error: data.message, is_rate_limit: data.statusCode === 429 })
  } else if (type === "session.idle" && !agentId) {
    reportingIdle = true
    report(type)
      .then(() => (reportingIdle = false))
      .then(watch)
      .catch(() => {})
  } else if (type === "user.message" && !agentId && reportingIdle) {
    report(type) // the report of idleness may have landed after this turn's own hook
  }
})

// `/clear` replaces the extension. A watcher left behind would take a wake and tell nobody.
process.on("SIGTERM", () => process.exit())
process.on("exit", () => watcher?.kill())
