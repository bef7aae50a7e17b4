# As server.py.
require "socket"

def mix_price(x) = (x * 31 + 7) % 65521
def mix_stock(x) = (x * 17 + 3) % 65521

def sum_prices(x)
  20.times { x = mix_price(x) }
  x
end

def sum_stock(x)
  20.times { x = mix_stock(x) }
  x
end

def render_page
  x = 1
  200.times { x = sum_stock(sum_prices(x)) }
  x
end

def serve(client)
  client.write("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n%05d" % render_page) while client.gets("\r\n\r\n")
rescue SystemCallError
  nil
ensure
  client.close
end

server = TCPServer.new("127.0.0.1", 0)
puts server.addr[1]
$stdout.flush
loop { Thread.new(server.accept) { |client| serve(client) } }
