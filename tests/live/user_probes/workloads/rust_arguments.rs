// Calls under Rust's own convention, each made once.
static mut SINK: i64 = 0;

fn opaque(value: i64) -> i64 {
    unsafe {
        std::ptr::write_volatile(std::ptr::addr_of_mut!(SINK), value);
        std::ptr::read_volatile(std::ptr::addr_of!(SINK))
    }
}

#[inline(never)]
fn measure(text: &str, weight: f64, extra: i32) -> i32 {
    opaque(text.bytes().map(i64::from).sum::<i64>() + weight as i64);
    opaque(extra.into()) as i32
}

#[inline(never)]
fn filled(count: i64, value: i64) -> Vec<i64> {
    vec![value; count as usize]
}

#[inline(never)]
fn either(choice: Option<u32>, fallback: i64) -> i64 {
    opaque(choice.map_or(fallback, i64::from))
}

fn main() {
    let text = "x".repeat(opaque(4) as usize) + "\0";
    opaque(measure(&text, opaque(2) as f64, opaque(-9) as i32).into());
    opaque(filled(opaque(3), opaque(77))[2]);
    either((opaque(1) == 1).then_some(opaque(8) as u32), opaque(-4));
}
