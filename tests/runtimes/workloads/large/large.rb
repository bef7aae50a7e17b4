# Has RDoc document a part of the standard library.
require "rdoc/rdoc"

sources = %w[optparse.rb fileutils.rb uri].map { |name| File.join(RbConfig::CONFIG["rubylibdir"], name) }
RDoc::RDoc.new.document(["--quiet", "--op", "rdoc-#{Process.pid}", *sources])
