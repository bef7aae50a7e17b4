<?php
// Spends CPU time in `burn`, called in each way that a stack can come about.
namespace Shop;

define('SECONDS', (float)$argv[1]);

function now() {
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec'] + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6;
}

function burn($seconds = SECONDS) {
    for ($finish = now() + $seconds, $x = 0; now() < $finish;) {
        for ($i = 0; $i < 20000; $i++) $x += $i;
    }
    return $x;
}

class Orders {
    function parse() {
        burn(); // in Orders.parse
    }

    static function load() {
        array_map(function () { burn(); }, [1]);
    }
}

function in_generator() {
    yield 1;
    burn();
}

function delegates($depth) { yield from $depth ? delegates($depth - 1) : in_generator(); }
function iterates() { foreach (delegates(1) as $_); }

function in_fiber() {
    \Fiber::suspend();
    burn();
}

function resumes() {
    $fiber = new \Fiber('Shop\in_fiber');
    $fiber->start();
    $fiber->resume();
}

function compares() { return burn() && false; }

function sorts() {
    $libc = \FFI::cdef('void qsort(void *, size_t, size_t, int (*)(void *, void *));');
    $libc->qsort($libc->new('int[2]'), 2, 4, 'Shop\compares');
}

function in_child() { burn(); }

function calls_0($made) { $made(); }
function calls_1($made) { $made(); }

function evaluates() {
    for ($number = 100; $number < 200; $number++) {
        eval("function made_$number() { Shop\\burn(SECONDS / 50); }");
        ('Shop\calls_' . $number % 2)("made_$number");
    }
}

function collects() {
    for ($finish = now() + 2 * SECONDS; now() < $finish;) {
        for ($i = 0; $i < 2000; $i++) {
            $node = new \stdClass;
            $node->next = $node;
        }
    }
}

function too_deep($depth) { $depth ? too_deep($depth - 1) : burn(); }

(new Orders)->parse();
Orders::load();
iterates();
if (class_exists('Fiber')) resumes();
if (class_exists('FFI')) sorts();
evaluates();
collects();
too_deep(1500);
if (function_exists('pcntl_fork')) pcntl_fork() ? pcntl_wait($status) : in_child();
