// node query.js ENGINE_FOLDER TRACE SQL: imports a trace into Perfetto's trace processor, and prints
// the text that the query selects. The engine is the web worker of Perfetto's UI, so this gives it
// what a browser would, and talks to it in the protobuf messages of trace_processor.proto.
"use strict";

const fs = require("fs");
const path = require("path");
const vm = require("vm");

const [folder, trace, sql] = process.argv.slice(2);

const RPC = { sequence: 1, request: 2, fatalError: 5, traceData: 101, queryArgs: 103,
              appendResult: 201, queryResult: 203 };
const METHOD = { append: 1, finalize: 2, query: 3 };
const RESULT = { error: 2, batch: 3 };
const BATCH_STRINGS = 5;

function varint(value) {
  return value < 128 ? [value] : [value % 128 + 128, ...varint(Math.floor(value / 128))];
}

function field(number, value) {
  if (typeof value === "number")
    return Buffer.from([...varint(number * 8), ...varint(value)]);
  return Buffer.concat([Buffer.from([...varint(number * 8 + 2), ...varint(value.length)]), value]);
}

// The contents of each length-delimited field with this number, in any of the messages.
function fieldsOf(messages, number) {
  const found = [];
  for (const message of messages) {
    let at = 0;
    const readVarint = () => (message[at] < 128 ? message[at++] : message[at++] - 128 + 128 * readVarint());
    while (at < message.length) {
      const [tag, value] = [readVarint(), readVarint()];
      if (tag === number * 8 + 2)
        found.push(message.subarray(at, at + value));
      at += tag % 8 === 2 ? value : 0;
    }
  }
  return found;
}

// Returns a function that sends one request, and returns its replies.
async function startEngine() {
  globalThis.self = globalThis;
  globalThis.location = { href: "" };
  console.log = console.warn; // standard output is for the answer
  globalThis.importScripts = () => {};
  globalThis.crypto ??= require("crypto").webcrypto;
  globalThis.XMLHttpRequest = class {
    open(_method, name) { this.response = fs.readFileSync(path.join(folder, name)); }
    send() {}
  };
  vm.runInThisContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"));

  const received = [];
  const port = { postMessage: bytes => received.push(bytes) };
  self.onmessage({ data: port });
  await new Promise(setImmediate); // the engine finishes its start in a promise

  let sequence = 0;
  return (method, ...fields) => {
    const request = [field(RPC.sequence, sequence++), field(RPC.request, method), ...fields];
    port.onmessage({ data: field(1, Buffer.concat(request)) });
    const replies = fieldsOf([Buffer.concat(received.splice(0))], 1);
    const results = [...fieldsOf(replies, RPC.appendResult), ...fieldsOf(replies, RPC.queryResult)];
    const errors = [...fieldsOf(replies, RPC.fatalError), ...fieldsOf(results, RESULT.error)].join("");
    if (errors)
      throw new Error(errors);
    return results;
  };
}

startEngine().then(call => {
  call(METHOD.append, field(RPC.traceData, fs.readFileSync(trace)));
  call(METHOD.finalize);
  const results = call(METHOD.query, field(RPC.queryArgs, field(1, Buffer.from(sql))));
  process.stdout.write(fieldsOf(fieldsOf(results, RESULT.batch), BATCH_STRINGS).join("").replaceAll("\0", "\n"));
});
