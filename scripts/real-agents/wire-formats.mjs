// The providers' wire formats. In each:
//   path           matches the URL of a turn
//   history        gives a request's conversation as parts
//   isOwn          tells whether a part is the model's
//   resultIn       gives a part's tool result, if it is one
//   events         gives the answer that makes `calls`, each `{ id, name, input }`. With none, it ends the turn

const DONE = 'Done.';

export const anthropic = {
  path: /^\/v1\/messages(\?|$)/,
  history: (request) =>
    request.messages.flatMap(({ role, content }) => [content].flat().map((block) => ({ role, block }))),
  isOwn: ({ role }) => role === 'assistant',
  resultIn: ({ block }) => block.type === 'tool_result' && block.content,
  events(id, calls) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const blocks = calls.map(({ id, name, input }) => [
      { type: 'tool_use', id, name, input: {} },
      { type: 'input_json_delta', partial_json: JSON.stringify(input) },
    ]);
    if (calls.length === 0) {
      blocks.push([
        { type: 'text', text: '' },
        { type: 'text_delta', text: DONE },
      ]);
    }
    return [
      { type: 'message_start', message: { id, type: 'message', role: 'assistant', model: 'm', content: [], usage } },
      ...blocks.flatMap(([block, delta], index) => [
        { type: 'content_block_start', index, content_block: block },
        { type: 'content_block_delta', index, delta },
        { type: 'content_block_stop', index },
      ]),
      { type: 'message_delta', delta: { stop_reason: calls.length > 0 ? 'tool_use' : 'end_turn' }, usage },
      { type: 'message_stop' },
    ];
  },
};

export const openaiResponses = {
  path: /^\/v1\/responses$/,
  history: (request) => request.input,
  isOwn: (item) => item.role === 'assistant' || item.type?.endsWith('_call'),
  resultIn: (item) => item.output,
  events(id, calls) {
    const items = calls.map(({ id, name, namespace, input }) =>
      typeof input === 'string'
        ? { type: 'custom_tool_call', call_id: id, name, input }
        : { type: 'function_call', call_id: id, name, namespace, arguments: JSON.stringify(input) },
    );
    if (calls.length === 0) {
      items.push({ type: 'message', role: 'assistant', content: [{ type: 'output_text', text: DONE }] });
    }
    return [
      { type: 'response.created', response: { id } },
      ...items.map((item) => ({ type: 'response.output_item.done', item })),
      { type: 'response.completed', response: { id } },
    ];
  },
};

export const openaiChat = {
  path: /^\/v1\/chat\/completions$/,
  history: (request) => request.messages,
  isOwn: ({ role }) => role === 'assistant',
  resultIn: ({ role, content }) => role === 'tool' && content,
  events(id, calls) {
    const chunk = (delta, reason) => ({ id, model: 'm', choices: [{ index: 0, delta, finish_reason: reason }] });
    if (calls.length === 0) return [chunk({ role: 'assistant', content: DONE }, null), chunk({}, 'stop')];
    const toolCalls = calls.map(({ id, name, input }, index) => ({
      index,
      id,
      type: 'function',
      function: { name, arguments: JSON.stringify(input) },
    }));
    return [chunk({ role: 'assistant', tool_calls: toolCalls }, null), chunk({}, 'tool_calls')];
  },
};

export const google = {
  path: /:streamGenerateContent/,
  history: (request) => request.contents.flatMap(({ role, parts }) => parts.map((part) => ({ role, part }))),
  isOwn: ({ role }) => role === 'model',
  resultIn: ({ part }) => part.functionResponse?.response,
  events(_id, calls) {
    const parts = calls.map(({ name, input }) => ({ functionCall: { name, args: input } }));
    if (calls.length === 0) parts.push({ text: DONE });
    return [{ candidates: [{ content: { role: 'model', parts }, finishReason: 'STOP' }] }];
  },
};
