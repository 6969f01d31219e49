-- Calls, tables, floating point, sorting and string patterns. Returns the result.
local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end

local function queens(n, row, columns)
  if row > n then return 1 end
  local count = 0
  for column = 1, n do
    local free = true
    for above = 1, row - 1 do
      local apart = columns[above] - column
      if apart == 0 or apart == row - above or apart == above - row then free = false break end
    end
    if free then
      columns[row] = column
      count = count + queens(n, row + 1, columns)
    end
  end
  return count
end

local function escapes(side)
  local steps = 0
  for point = 0, side * side - 1 do
    local cx, cy, x, y = point % side * 3 / side - 2, point // side * 2 / side - 1, 0, 0
    for _ = 1, 40 do
      x, y, steps = x * x - y * y + cx, 2 * x * y + cy, steps + 1
      if x * x + y * y > 4 then break end
    end
  end
  return steps
end

local function words(seed)
  local list = {}
  for i = 1, 1500 do
    seed = (seed * 75 + 74) % 65537
    list[i] = { key = seed, text = string.format("%x", seed) }
  end
  table.sort(list, function(a, b) return a.key < b.key end)
  for i, item in ipairs(list) do list[i] = item.text end
  return (table.concat(list, " "):gsub("(%d)(%a+)", "%2%1")):sub(1000, 1040)
end

local results = {}
for round = 1, work do
  results[round] = fib(21) .. queens(7, 1, {}) .. escapes(40 + round % 3) .. words(round)
end
return table.concat(results)
