# Dies, recurses, frees, sorts, compiles, forks and starts threads, and prints a checksum.
use strict;
use Config;
use List::Util 'first';
use if $Config{useithreads}, 'threads';

my $freed = 0;
sub Node::DESTROY { $freed++ }

sub descend { $_[0] ? descend($_[0] - 1) : die { code => 3 } }
sub deep { $_[0] ? deep($_[0] - 1) + 1 : 0 }
sub jumps { goto &deep }

sub work {
    my $sum = 0;
    for my $depth (1 .. 60) {
        eval { descend($depth) };
        $sum += $@->{code};
    }
    $sum += jumps(4000);
    bless [], 'Node' for 1 .. 1000;
    my @words = sort { deep(1) * ($b <=> $a) } map { $_ * 7919 % 1000 } 1 .. 300;
    $sum += first { deep(2) > $_ } @words;
    (my $text = "@words") =~ s/(\d+)/deep(3)/ge;
    $sum += eval "sub { my \$x; \$x += $_ for 1 .. 50; \$x }->()" for 1 .. 50;
    no strict 'refs';
    eval 'package Doomed; sub run { delete $::{"Doomed::"}; main::deep(200) }';
    return $sum + length($text) + &{"Doomed::run"}();
}

my $sum = 0;
for my $round (0 .. $ARGV[0] - 1) {
    $sum = ($sum + work()) % 1000003;
    next if $round % 50;
    $sum += $_->join for map { threads->create(\&work) } $Config{useithreads} ? 1 .. 2 : ();
    exit work() % 7 unless fork;
    wait;
    $sum += $?;
}
print "$sum $freed\n";
