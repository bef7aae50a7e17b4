select sum(a * b + a % 7), max(a - b), count(*) filter (where a % 3 = 0) from generate_series(1, 2500) a, generate_series(1, 2500) b where (a + b) % 5 <> 1;
select a % 10, sum(case when b > a then b - a else a + b end) from generate_series(1, 2000) a, generate_series(1, 2000) b group by 1 order by 1;
