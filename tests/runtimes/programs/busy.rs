// outer > middle > leaf, through the standard library's hash map.
use std::collections::HashMap;

#[inline(never)]
fn leaf(seed: usize) -> usize {
    (0..2000).map(|i| (i * seed, i)).collect::<HashMap<_, _>>().len()
}

#[inline(never)]
fn middle(seed: usize) -> usize {
    leaf(seed) + 1
}

#[inline(never)]
fn outer() -> usize {
    (1..8000).map(middle).sum()
}

fn main() {
    assert!(outer() > 0);
}
