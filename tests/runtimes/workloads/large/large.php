<?php
// PHP-Parser parses, resolves and prints its own source.
require '/usr/share/php/PhpParser/autoload.php';

$parser = (new PhpParser\ParserFactory)->create(PhpParser\ParserFactory::PREFER_PHP7);
$traverser = new PhpParser\NodeTraverser;
$traverser->addVisitor(new PhpParser\NodeVisitor\NameResolver);
$printer = new PhpParser\PrettyPrinter\Standard;
for ($round = $size = 0; $round < 6; $round++) {
    foreach (new RecursiveIteratorIterator(new RecursiveDirectoryIterator('/usr/share/php/PhpParser')) as $file) {
        if ($file->getExtension() === 'php') {
            $size += strlen($printer->prettyPrintFile($traverser->traverse($parser->parse(file_get_contents($file)))));
        }
    }
}
echo $size, "\n";
