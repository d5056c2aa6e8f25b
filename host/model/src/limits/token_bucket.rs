//! A rate limiter for events that a guest or a tenant could generate without bound.

use std::time::Instant;

/// A token bucket rate limiter. It has no timer: each acquisition refills it for the elapsed time.
#[derive(Debug)]
pub struct TokenBucket {
    tokens_per_second: f64,
    capacity: f64,
    available_tokens: f64,
    /// `None` until the first acquisition, so that the constructor can be `const`.
    last_refill: Option<Instant>,
}

impl TokenBucket {
    /// Creates a full bucket that holds `burst` tokens, and regains `per_second` tokens per second.
    pub const fn new(per_second: u32, burst: u32) -> Self {
        Self {
            tokens_per_second: per_second as f64,
            capacity: burst as f64,
            available_tokens: burst as f64,
            last_refill: None,
        }
    }

    /// Takes one token if one is available at `now`, and returns whether it did.
    #[inline]
    pub fn try_acquire(&mut self, now: Instant) -> bool {
        if let Some(last_refill) = self.last_refill {
            let new_tokens = (now - last_refill).as_secs_f64() * self.tokens_per_second;
            self.available_tokens = self.capacity.min(self.available_tokens + new_tokens);
        }
        self.last_refill = Some(now);
        if self.available_tokens < 1.0 {
            return false;
        }
        self.available_tokens -= 1.0;
        true
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn allows_a_burst_and_then_the_refill_rate() {
        let mut bucket = TokenBucket::new(2, 5);
        let start = Instant::now();
        for (elapsed_seconds, expected_count) in [(0, 5), (1, 2), (60, 5)] {
            let now = start + Duration::from_secs(elapsed_seconds);
            let acquired_count = (0..100).filter(|_| bucket.try_acquire(now)).count();
            assert_eq!(acquired_count, expected_count, "after {elapsed_seconds} s");
        }
    }
}
