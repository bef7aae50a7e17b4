// As server.py.
function mix_price(x) { return (x * 31 + 7) % 65521; }
function mix_stock(x) { return (x * 17 + 3) % 65521; }

function sum_prices(x) {
  for (let i = 0; i < 20; i++) x = mix_price(x);
  return x;
}

function sum_stock(x) {
  for (let i = 0; i < 20; i++) x = mix_stock(x);
  return x;
}

function render_page() {
  let x = 1;
  for (let i = 0; i < 4000; i++) x = sum_stock(sum_prices(x));
  return x;
}

const server = require('http').createServer((request, response) => response.end(String(render_page())));
server.listen(0, '127.0.0.1', () => console.log(String(server.address().port)));
