-- Protected calls, of which some fail: validation, backtracking, rethrowing and closing. Returns the result.
local function validate(record)
  assert(record.id % 11 ~= 0, "reserved id")
  if #record.name > 3 and record.id % 7 == 0 then error({ code = record.id % 100 }) end
  return record.id // record.parts + record.size -- Lua itself raises on 0 parts and on no size.
end

local function records(seed)
  local sum = 0
  for _ = 1, 600 do
    seed = (seed * 75 + 74) % 65537
    local size = seed % 13 > 0 and seed % 50 or nil
    local ok, result = pcall(validate, { id = seed, name = string.format("%x", seed), parts = seed % 17, size = size })
    sum = sum + (ok and result or type(result) == "table" and result.code or #result)
  end
  return sum
end

local function place(n, row, columns)
  if row > n then return table.concat(columns) end
  for column = 1, n do
    local ok, result = pcall(function()
      for above = 1, row - 1 do
        local apart = math.abs(columns[above] - column)
        if apart == 0 or apart == row - above then error("attacked", 0) end
      end
      columns[row] = column
      return place(n, row + 1, columns)
    end)
    if ok then return result end
  end
  error("dead end", 0)
end

local closed = 0
local resource = setmetatable({}, { __close = function() closed = closed + 1 end })

local function layers(depth)
  local _ <close> = resource
  if depth == 0 then table.sort({ 3, 1, "two" }) end
  local _, message = xpcall(layers, function(text) return depth .. text:sub(-20) end, depth - 1)
  error(message, 0)
end

local results = {}
for round = 1, work do
  local _, message = pcall(layers, 10 + round % 10)
  local _, syntax = load("return " .. ("(1 + "):rep(round % 20 + 1))
  results[round] = records(round) .. place(5 + round % 3, 1, {}) .. message .. syntax .. closed
end
return table.concat(results)
