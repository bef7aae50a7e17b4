<?php
// As quarters.py.
function mix_bits($count, $state) {
    for ($i = 0; $i < $count; $i++) $state = ($state * 31 + $i) % 1000003;
    return $state;
}

function format_rows($count, $state) {
    for ($i = 0; $i < $count; $i++) $state += strlen(sprintf("%d:%d", $i, $state & 255));
    return $state;
}

function count_keys($count, $state) {
    $counts = [];
    for ($i = 0; $i < $count; $i++) $counts[$i * 7 & 1023] = ($counts[$i * 7 & 1023] ?? 0) + 1;
    return $state + count($counts);
}

function walk_table($count, $state, $table) {
    $at = $state % count($table);
    for ($i = 0; $i < $count; $i++) $at = $table[$at];
    return $at;
}

function run_rounds($rounds, $mixes, $rows, $keys, $steps) {
    for ($i = 0; $i < 1 << 18; $i++) $table[] = ($i * 1664525 + 1013904223) % (1 << 18);
    for ($state = 1; $rounds--;)
        $state = walk_table($steps, count_keys($keys, format_rows($rows, mix_bits($mixes, $state))), $table);
    return $state;
}

echo run_rounds(...array_map("intval", array_slice($argv, 1))), "\n";
