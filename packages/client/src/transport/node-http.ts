/** An `import` of node:http evaluates all its exports, which loads Node's WebSocket client and takes some 30 ms. */
export const http = process.getBuiltinModule("node:http");
