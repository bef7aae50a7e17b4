// Keeps one of many compiled functions alive, so that a compacting collection moves it.
function run(f) { for (const end = Date.now() + 100; Date.now() < end; ) f(1e5); }
function compile(name) {
  const f = new Function(`return function ${name}(n) { let s = 0; while (n--) s ^= n * 3; return s; }`)();
  for (let i = 0; i < 30; i++) f(1e4);
  return f;
}
for (let i = 0; i < 100; i++) compile(`dropped${i}`);
const survivor = compile("survivor");
run(survivor);
for (let round = 0; round < 6; round++) { gc(); run(survivor); }
