use strict;
use warnings;
use Time::HiRes 'time';

sub mix_bits {
    return ($_[0] * 31 + 7) % 65521 * 17 % 32749;
}

sub fold_bytes {
    my $x = 1;
    for my $i (1 .. $_[0]) { # hot
        $x = mix_bits($x + $i); # hot
    } # hot
    return $x;
}

sub parse_record { return fold_bytes($_[0]) + 1 }

sub load_orders {
    my ($until, $total) = (@_, 0);
    $total += parse_record(2000) while time < $until;
    return $total;
}

sub bill_clients {
    my ($until, $total) = (@_, 0);
    $total += fold_bytes(2000) while time < $until;
    return $total;
}

sub walk_tree {
    my ($depth, $until, $total) = (@_, 0);
    return walk_tree($depth - 1, $until) + 1 if $depth;
    $total += fold_bytes(2000) while time < $until;
    return $total;
}

sub compare_items { return fold_bytes(100 + $_[0]) <=> fold_bytes(100 + $_[1]) }

sub rank_items {
    my ($until, $total) = (@_, 0);
    $total += (sort { compare_items($a, $b) } 0 .. 7)[0] while time < $until;
    return $total;
}

sub run_batch {
    return load_orders(time + 0.01) + bill_clients(time + 0.02) + walk_tree(20, time + 0.03) + rank_items(time + 0.04);
}

my ($end, $result) = ((times)[0] + $ENV{BATCH_MS} / 1000, 0);
$result += run_batch() while (times)[0] < $end;
print $result ? "done\n" : "failed\n";
