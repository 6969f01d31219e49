// MoonBit's standard library: JSON, regular expressions, big integers and collections.

///|
priv struct State {
  mut random : UInt
  mut checksum : Int
}

///|
fn State::below(self : State, limit : Int) -> Int {
  self.random = self.random * 1664525 + 1013904223
  (self.random >> 8).reinterpret_as_int() % limit
}

///|
fn State::absorb(self : State, value : Int) -> Unit {
  self.checksum = (self.checksum ^ value) * 16777619
}

///|
fn State::absorb_text(self : State, text : String) -> Unit {
  for character in text {
    self.absorb(character.to_int())
  }
}

///|
fn State::word(self : State) -> String {
  (self.below(400) * 7919).to_string(radix=36)
}

///|
fn State::document(self : State, depth : Int) -> Json {
  match (if depth == 0 { self.below(2) } else { 2 + self.below(2) }) {
    0 => Json::number(self.below(100000).to_double() / 64)
    1 => Json::string(self.word())
    2 => Json::array(Array::makei(4, _ => self.document(depth - 1)))
    _ => {
      let members : Map[String, Json] = {}
      for _ in 0..<4 {
        members[self.word()] = self.document(depth - 1)
      }
      Json::object(members)
    }
  }
}

///|
fn State::json(self : State) -> Unit raise {
  let text = self.document(4).stringify(indent=2)
  self.absorb_text(@json.parse(text).stringify())
}

///|
fn State::regex(self : State) -> Unit raise {
  let pattern = @string.Regex("([a-m]+[0-9]|[0-9]{2}[n-z])[a-z0-9]* ")
  for _ in 0..<40 {
    let line = Array::makei(6, _ => self.word()).join(" ")
    if pattern.execute(line) is Some(found) {
      self.absorb_text(found.content().to_owned())
    }
  }
}

///|
fn State::integers(self : State) -> Unit {
  let base = @bigint.BigInt::from_int(3 + self.below(1000))
  let modulus = (1N << 521) - 1N
  self.absorb_text(base.pow(1000003N, modulus~).to_string())
}

///|
fn State::collections(self : State) -> Unit {
  let counts : @sorted_map.SortedMap[String, Int] = @sorted_map.new()
  for _ in 0..<300 {
    let word = self.word()
    counts[word] = counts.get(word).unwrap_or(0) + 1
  }
  let ranking = counts.to_array().map(entry => (-entry.1, entry.0))
  ranking.sort()
  for entry in ranking {
    self.absorb_text(entry.1)
  }
}

///|
/// Does `work` rounds, and returns a checksum.
pub fn run(work : Int) -> Int {
  let state : State = { random: 1, checksum: 1 }
  for _ in 0..<work {
    try! state.json()
    try! state.regex()
    state.integers()
    state.collections()
  }
  state.checksum
}
