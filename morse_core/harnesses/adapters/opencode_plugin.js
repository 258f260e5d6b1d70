// Written by morse: tells it when a turn starts and ends, and passes on its notices.
import { execFile } from "node:child_process"

const HOOK = ["morse", "hook", "opencode"]
const WAKES = process.env.MORSE_IDLE === "wake" && !HOOK.includes("--project")
// `opencode run` exits when its turn ends, so a notice given then would be lost.
const ENDS_WITH_TURN = process.argv.includes("run")

// Resolves to the notice, or to "". It never rejects: morse must not fail a turn.
const hook = (event, ...flags) =>
  new Promise((resolve) => {
    const child = execFile(HOOK[0], [...HOOK.slice(1), ...flags], (_, out) => resolve(out.trim()))
    child.stdin.on("error", () => {})
    child.stdin.end(JSON.stringify({ hook_event_name: event }))
  })

export const Morse = async ({ client }) => {
  if (!process.env.MORSE_AGENT) return {}
  let latest // the person's latest message: a wake keeps its session, agent and model
  let inTurn = false
  let watching = false
  let pending = Promise.resolve()

  // Hooks run one at a time, so that morse learns of turns in the order in which they happen.
  const inOrder = (work) => (pending = pending.then(work).catch(() => {}))

  const isSubagent = async (id) => (await client.session.get({ path: { id } })).data?.parentID

  const startTurn = (text) => {
    const { sessionID, agent, model } = latest
    const body = { agent, model, variant: model?.variant, parts: [{ type: "text", text, synthetic: true }] }
    return client.session.promptAsync({ path: { id: sessionID }, body })
  }

  const watch = async () => {
    if (watching || !WAKES) return
    watching = true
    const text = await hook("session.idle", "--watch")
    watching = false
    if (text) await startTurn(text)
  }

  return {
    "chat.message": ({ sessionID }, { message, parts }) =>
      inOrder(async () => {
        if (await isSubagent(sessionID)) return
        latest = message
        inTurn = true
        const text = await hook("chat.message")
        const id = `${parts.at(-1).id}m`
        if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true })
      }),

    event: async ({ event }) => {
      // An interrupt reports idleness twice.
      if (event.type !== "session.idle" || event.properties.sessionID !== latest?.sessionID) return
      if (!inTurn || ENDS_WITH_TURN) return
      inTurn = false
      inOrder(async () => {
        const text = await hook("session.idle")
        // Not awaited: the new turn's own hook is next in this queue.
        ;(text ? startTurn(text) : watch()).catch(() => {})
      })
    },
  }
}
