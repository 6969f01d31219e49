# Calls, blocks, hashes, strings and big integers. `work` is set before it. Prints a checksum.
def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)

Point = Struct.new(:x, :y)

results = Array.new(work) do |round|
  seed = round
  words = Array.new(1000) { (seed = (seed * 75 + 74) % 65_537).to_s(36) }
  counts = words.group_by { |word| word[0] }.transform_values(&:size).sort
  text = words.sort.join(" ").gsub(/(\d)([a-f]+)/, '\2\1')
  points = (1..1000).map { |i| Point.new(i, i * round % 13) }.select { |point| point.y.odd? }
  [fib(19), counts, text[1000, 40], points.sum(&:x), (1..300).inject(:*) % 1_000_003]
end
puts "checksum #{results.inspect.bytes.inject(0) { |sum, byte| (sum * 31 + byte) % 0xfffffffb }}"
$stdout.flush
