// As quarters.py.
const table = new Int32Array(1 << 20);
for (let i = 0; i < table.length; i++) table[i] = (Math.imul(i, 1664525) + 1013904223) & (table.length - 1);

function mix_bits(count, state) {
    for (let i = 0; i < count; i++) state = (state * 31 + i) % 1000003;
    return state;
}

function format_rows(count, state) {
    for (let i = 0; i < count; i++) state = (state + `${i}:${state & 255}`.length) & 0xfffff;
    return state;
}

function count_keys(count, state) {
    const counts = new Map();
    for (let i = 0; i < count; i++) counts.set(i & 1023, (counts.get(i & 1023) ?? 0) + 1);
    return state + counts.size;
}

function walk_table(count, state) {
    let at = state % table.length;
    for (let i = 0; i < count; i++) at = table[at];
    return at;
}

function run_rounds(rounds, mixes, rows, keys, steps) {
    let state = 1;
    while (rounds--) state = walk_table(steps, count_keys(keys, format_rows(rows, mix_bits(mixes, state))));
    return state;
}

console.log(run_rounds(...process.argv.slice(2).map(Number)));
