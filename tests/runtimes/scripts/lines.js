function hot(n) {
  let sum = 1.5;
  for (let i = 0; i < n; i++)
    sum = Math.sqrt(sum + i) / 1.1 + Math.sqrt(sum) / 1.3;
  return sum;
}
for (let round = 0; round < 2000; round++) hot(10000);
