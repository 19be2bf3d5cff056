// The stock AG-UI client, driven a line at a time: an order comes in, and what it then holds goes out.
const { HttpAgent } = require("@ag-ui/client");
const { createInterface } = require("node:readline");

const agent = new HttpAgent({ url: process.argv[2], threadId: "t", headers: { "x-user": "ann" } });

async function obey({ say, resume, hangUp }) {
  if (say) agent.addMessage({ id: crypto.randomUUID(), role: "user", content: say });
  const onMessagesChanged = ({ messages }) => {
    const { role, content } = messages.at(-1);
    if (hangUp && role === "assistant" && content) agent.abortRun();
  };
  const onTextMessageContentEvent = () => console.log(JSON.stringify("piece"));
  await agent.runAgent({ resume }, { onMessagesChanged, onTextMessageContentEvent });
  return { messages: agent.messages, interrupts: agent.pendingInterrupts };
}

(async () => {
  for await (const line of createInterface({ input: process.stdin })) {
    console.log(JSON.stringify(await obey(JSON.parse(line))));
  }
})();
