//! Rust's standard collections, sorting and formatting. Prints a checksum.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap, hash_map::DefaultHasher};
use std::hash::{BuildHasherDefault, Hash, Hasher};

fn shortest_paths(edges: &[Vec<(usize, u32)>]) -> Vec<u32> {
    let mut distances = vec![u32::MAX; edges.len()];
    let mut queue = BinaryHeap::from([Reverse((0, 0))]);
    while let Some(Reverse((distance, node))) = queue.pop() {
        if distance < distances[node] {
            distances[node] = distance;
            let onward = edges[node].iter();
            queue.extend(onward.map(|&(to, length)| Reverse((distance + length, to))));
        }
    }
    distances
}

fn main() {
    let work: u32 = std::env::args().nth(1).unwrap().parse().unwrap();
    let mut state = 1u64;
    let mut random = move |below: u32| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
        (state >> 33) as u32 % below
    };
    let mut checksum = DefaultHasher::new();
    for _ in 0..work {
        let mut tree = BTreeMap::new();
        let mut counts = HashMap::<String, u32, BuildHasherDefault<DefaultHasher>>::default();
        for i in 0..5000 {
            tree.insert(random(8000), i);
            tree.remove(&random(8000));
            *counts.entry(format!("w{:x}", random(1500))).or_default() += 1;
        }
        let mut ranked: Vec<_> = counts.into_iter().collect();
        ranked.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        let mut edge = || (random(2000) as usize, random(100));
        let edges: Vec<Vec<_>> = (0..2000).map(|_| vec![edge(), edge(), edge()]).collect();
        let mut distances = shortest_paths(&edges);
        distances.sort_unstable();
        (tree, ranked, distances).hash(&mut checksum);
    }
    println!("checksum {:016x}", checksum.finish());
}
