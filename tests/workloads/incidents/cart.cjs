// A cart service that keeps a session for each visitor who has none, and logs while LOG exists.
// usage: node cart.cjs PORT LOG
const fs = require("node:fs");
const http = require("node:http");

const sessions = [];

function openSession() {
  sessions.push(Buffer.alloc(100 << 10, "new"));
}

function totalCart() {
  const items = Array.from({ length: 3000 }, (_, n) => ({
    name: `item ${n}`,
    price: (n * 7919) % 1000,
  }));
  return JSON.parse(JSON.stringify(items)).reduce((sum, item) => sum + item.price, 0);
}

function logRequest(request) {
  const log = fs.openSync(process.argv[3], "a");
  fs.writeSync(log, Buffer.alloc(500 << 10, request.url));
  fs.fsyncSync(log);
  fs.closeSync(log);
}

function serveCart(request, response) {
  if (fs.existsSync(process.argv[3])) logRequest(request);
  if (request.url === "/first-visit") openSession();
  else response.write(String(totalCart()));
  response.end();
}

http.createServer(serveCart).listen(Number(process.argv[2]), "127.0.0.1");
