<?php
// Throws, recurses, collects, switches generators and fibers, compiles and forks, and prints a checksum.
function descend($depth) {
    if (!$depth) throw new RuntimeException('bottom', 3);
    try { return descend($depth - 1); } finally { $depth++; }
}

function deep($depth) { return $depth ? deep($depth - 1) + 1 : 0; }

function numbers($depth) {
    for ($i = 0; $i < 20; $i++) yield $i;
    if ($depth) yield from numbers($depth - 1);
}

class Node {
    public $next;
    public static $freed = 0;
    function __destruct() { self::$freed++; }
    function __call($name, $arguments) { return strlen($name); }
}

for ($round = $sum = 0; $round < $argv[1]; $round++) {
    for ($depth = 0; $depth < 150; $depth++) {
        try { descend($depth); } catch (Exception $error) { $sum += $error->getCode(); }
    }
    $sum += deep(20000);
    for ($i = 0; $i < 40; $i++) foreach (numbers(20) as $number) $sum += $number;
    for ($i = 0; $i < 5000; $i++) {
        $node = new Node;
        $node->next = $node;
        $sum += $node->missing();
    }
    gc_collect_cycles();
    $words = array_map(function ($i) { return $i * 7919 % 1000; }, range(1, 3000));
    usort($words, function ($a, $b) { return $b - $a; });
    for ($i = 0; $i < 100; $i++) $sum += eval("for (\$x = \$j = 0; \$j < 100; \$j++) \$x += $i; return \$x;");
    for ($i = 0; $i < 30; $i++) {
        $fiber = new Fiber(function () { while (Fiber::suspend(deep(50))); });
        $sum += $fiber->start() + $fiber->resume(true);
    }
    if ($round % 50 == 0) {
        if (!pcntl_fork()) exit(deep(20000) % 7);
        pcntl_wait($status);
        $sum += $status;
    }
    $sum = ($sum + $words[0]) % 1000003;
}
echo $sum, ' ', Node::$freed, "\n";
