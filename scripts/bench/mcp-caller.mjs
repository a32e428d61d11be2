// Starts the MCP server and calls one tool, or none. Prints the time of the call, or else of the start, in ms.
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';

const [name, input] = process.argv.slice(2);
const client = new Client({ name: 'bench', version: '0' });
let start = performance.now();
await client.connect(new StdioClientTransport({ command: 'writefence', args: ['mcp'], env: process.env }));
if (name) {
  start = performance.now();
  const { isError, content } = await client.callTool({ name, arguments: JSON.parse(input) });
  if (isError) throw new Error(content[0].text);
}
console.log(performance.now() - start);
await client.close();
