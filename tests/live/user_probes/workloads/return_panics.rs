//! Panics that pass through timed functions. See return_shapes.h.
use std::panic;
use std::ptr::{read_volatile, write_volatile};

const ROUNDS: i32 = 20;

fn opaque(value: i32) -> i32 {
    unsafe { read_volatile(&value) }
}

#[no_mangle]
#[inline(never)]
pub fn timed_panicker(number: i32, round: i32) -> i32 {
    if round % 4 == 3 {
        panic!("thrown");
    }
    opaque(number)
}

#[no_mangle]
#[inline(never)]
pub fn timed_catcher(number: i32, round: i32) -> i32 {
    match panic::catch_unwind(|| timed_panicker(opaque(1), round)) {
        Ok(one) => opaque(number * one),
        Err(_) => opaque(number),
    }
}

#[no_mangle]
#[inline(never)]
pub fn timed_match(number: i32, round: i32, sink: &mut i32) -> i32 {
    let value = match round % 6 {
        0 => *sink ^ 3,
        1 => *sink / 5,
        2 => return opaque(number),
        3 => *sink >> 1,
        4 => *sink | 9,
        _ => *sink % 7,
    };
    unsafe { write_volatile(sink, value) };
    opaque(number)
}

fn main() {
    let (mut sink, mut sum) = (0, 0);

    panic::set_hook(Box::new(|_| {}));
    for round in 0..ROUNDS {
        sum += timed_catcher(opaque(2), round) + timed_match(opaque(3), round, &mut sink);
    }
    println!("1 {} {}", ROUNDS, ROUNDS - ROUNDS / 4);
    println!("2 {} {}\n3 {} {}", ROUNDS, ROUNDS, ROUNDS, ROUNDS);
    std::process::exit(if sum == 5 * ROUNDS { 7 } else { 1 });
}
