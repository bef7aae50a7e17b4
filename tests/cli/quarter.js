// quarter.js ROUNDS FACTOR: five kinds of work, of which `victim` takes about a quarter at a FACTOR of 1.
const [rounds, factor] = process.argv.slice(2).map(Number);
const table = new Int32Array(1 << 16);

function victim(count) {
    let x = 1;
    for (let i = 0; i < count; i++) x = (Math.imul(x, 1103515245) + i) ^ (x >>> 7);
    return x;
}

function floats(count) {
    let x = 0.5;
    for (let i = 0; i < count; i++) x = 3.7 * x * (1 - x);
    return x;
}

function divides(count) {
    let x = 7;
    for (let i = 0; i < count; i++) x = ((x + 1000003) % (i + 3)) | 0;
    return x;
}

function walks(count) {
    let at = 0;
    for (let i = 0; i < count; i++) at = (table[at] = (table[at] + at * 5 + i) & 0xffff);
    return at;
}

function shifts(count) {
    let x = 1;
    for (let i = 0; i < count; i++) {
        x ^= x << 13;
        x ^= x >>> 17;
        x ^= x << 5;
    }
    return x;
}

// Called through a table, so that none is inlined.
const jobs = [[victim, 1500000 * factor], [floats, 1200000], [divides, 400000], [walks, 300000], [shifts, 500000]];
let sum = 0;
for (let round = 0; round < rounds; round++)
    for (const [job, count] of jobs) sum += job(count | 0);
console.log(sum);
