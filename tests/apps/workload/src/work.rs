//! The work itself, which the benchmark's native peer compiles too.

pub(crate) fn count_primes(below: u32) -> usize {
    (2..below)
        .filter(|&number| (2..=number.isqrt()).all(|divisor| number % divisor != 0))
        .count()
}

/// Exactly `bytes` of HTML, with quotes and line breaks for JSON to escape, as real views have.
pub(crate) fn generate_page(bytes: usize) -> String {
    const HEAD: &str = "<!doctype html>\n";
    const ROW: &str = "<p class=\"row\">One line of a generated report, \
                       about as long as a line of real markup.</p>\n";
    let body_length = bytes - HEAD.len();
    [
        HEAD,
        &ROW.repeat(body_length / ROW.len()),
        &" ".repeat(body_length % ROW.len()),
    ]
    .concat()
}
