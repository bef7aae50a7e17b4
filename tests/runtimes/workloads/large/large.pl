# Perl::Tidy formats a part of its own source.
use strict;
use Perl::Tidy;

my $tidied;
Perl::Tidy::perltidy(source => $INC{'Perl/Tidy/Tokenizer.pm'}, destination => \$tidied, errorfile => \my $errors, argv => '-npro');
print length $tidied, "\n";
