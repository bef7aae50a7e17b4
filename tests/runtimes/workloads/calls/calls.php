<?php
// Does nothing but call, and prints its CPU time.
function fibonacci($n) {
    return $n < 2 ? $n : fibonacci($n - 1) + fibonacci($n - 2);
}

function cpu_time() {
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec'] + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6;
}

$start = cpu_time();
for ($round = 0; $round < $argv[1]; $round++) fibonacci(26);
echo cpu_time() - $start, "\n";
