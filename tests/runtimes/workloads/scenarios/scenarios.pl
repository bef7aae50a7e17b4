# Spends CPU time in `burn`, called in each way that a stack can come about.
use strict;
use Config;
use List::Util 'first';
use Time::HiRes qw(clock_gettime CLOCK_THREAD_CPUTIME_ID);
use if $Config{useithreads}, 'threads';

sub now { clock_gettime(CLOCK_THREAD_CPUTIME_ID) }

sub burn {
    my ($finish, $x) = now() + $ARGV[0] * ($_[0] // 1);
    while (now() < $finish) { $x += $_ for 1 .. 2000 }
    return 0;
}

package Shop::Orders {
    sub parse {
        main::burn(); # in Orders.parse
    }
    sub DESTROY { main::burn() }
}

sub compiles { burn() }
BEGIN { compiles() }

sub finds { first { burn() } 1 }
sub compares { burn() }
sub sorts { my @sorted = sort { compares() } 1, 2 }

sub matches {
    my ($finish, $text) = (now() + $ARGV[0], 'ab' x 100);
    $text =~ /(?:a|b)+\d/ while now() < $finish;
}

sub calls_0 { $_[0]->() }
sub calls_1 { $_[0]->() }

# Each sub is freed soon after it ran, so that later ones take its addresses.
sub evaluates {
    for my $number (100 .. 199) {
        eval "sub made_$number { burn(1 / 50) }";
        main->can('calls_' . $number % 2)->(main->can("made_$number"));
        delete $::{"made_$number"};
    }
}

sub in_eval { burn() }
sub in_thread { burn() }
sub in_child { burn() }
sub too_deep { $_[0] ? too_deep($_[0] - 1) : burn() }

bless([], 'Shop::Orders')->parse;
finds();
sorts();
matches();
evaluates();
eval { eval 'in_eval()' };
too_deep(1500);
threads->create(\&in_thread)->join if $Config{useithreads};
fork ? wait : in_child();
