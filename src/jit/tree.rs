//! A tree that finds an ancestor in logarithmic time with one extra link per node.
//!
//! Node 0 is the root, and a parent has a lower number than its children.

use alloc::{vec, vec::Vec};

#[derive(Clone, Copy, Default)]
struct Node {
    parent: u32,
    /// An ancestor, at a distance chosen as in a skew-binary list.
    jump: u32,
    depth: u32,
}

pub(super) struct Tree(Vec<Node>);

impl Tree {
    pub fn new() -> Self {
        Self(vec![Node::default()])
    }

    /// Adds the next node under `parent`.
    pub fn push(&mut self, parent: u32) {
        let above = self.0[parent as usize];
        let near = self.0[above.jump as usize];
        let far = self.0[near.jump as usize];
        let even = above.depth - near.depth == near.depth - far.depth;
        self.0.push(Node {
            parent,
            jump: if even { near.jump } else { parent },
            depth: above.depth + 1,
        });
    }

    pub fn parent(&self, node: u32) -> u32 {
        self.0[node as usize].parent
    }

    /// Climbs from `node` for as long as the ancestors pass `test`, which must fail for all above
    /// one that fails.
    pub fn highest(&self, mut node: u32, test: impl Fn(u32) -> bool) -> u32 {
        loop {
            let Node { parent, jump, .. } = self.0[node as usize];
            if node == 0 || !test(parent) {
                return node;
            }
            node = if test(jump) { jump } else { parent };
        }
    }

    /// The first of `node` and its ancestors to pass `test`, else the root. All above one that
    /// passes must pass.
    pub fn lowest(&self, node: u32, test: impl Fn(u32) -> bool) -> u32 {
        if test(node) {
            return node;
        }
        self.parent(self.highest(node, |above| !test(above)))
    }
}
