//! Tracks how much of a tenant's usage meter has been saved to the store.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use wasmpane_model::AppName;
use wasmpane_runtime::{UsageMeter, UsageReading};

pub(super) type UsageByApp = BTreeMap<AppName, UsageReading>;

/// The readings of a tenant's meter up to which its usage is saved.
pub(super) struct UsageCheckpoint {
    meter: Arc<UsageMeter>,
    /// The meter is read under this lock, so that concurrent saves never count usage twice.
    saved: Mutex<UsageByApp>,
}

impl UsageCheckpoint {
    /// Starts at the current readings. A meter outlives its tenant's eviction, and a tenant is
    /// evicted only when all of its usage is saved.
    pub fn new(meter: Arc<UsageMeter>) -> Self {
        let saved = meter.read_per_app().into_iter().collect();
        Self {
            meter,
            saved: Mutex::new(saved),
        }
    }

    pub fn has_unsaved_usage(&self) -> bool {
        let saved = self.saved.lock();
        let readings = self.meter.read_per_app();
        readings
            .iter()
            .any(|(app, reading)| saved.get(app).copied().unwrap_or_default() != *reading)
    }

    /// Advances the checkpoint to the current readings, and returns the differences.
    pub fn take_unsaved_usage(&self) -> UsageByApp {
        let mut saved = self.saved.lock();
        let mut amounts = UsageByApp::new();
        for (app, reading) in self.meter.read_per_app() {
            let previous = saved.insert(app.clone(), reading).unwrap_or_default();
            if reading != previous {
                amounts.insert(app, subtract_usage(reading, previous));
            }
        }
        amounts
    }

    /// Undoes the [`Self::take_unsaved_usage`] that returned `amounts`.
    pub fn restore_unsaved_usage(&self, amounts: UsageByApp) {
        let mut saved = self.saved.lock();
        for (app, amount) in amounts {
            let reading = saved.entry(app).or_default();
            *reading = subtract_usage(*reading, amount);
        }
    }
}

fn subtract_usage(total: UsageReading, part: UsageReading) -> UsageReading {
    UsageReading {
        call_count: total.call_count - part.call_count,
        cpu_time: total.cpu_time - part.cpu_time,
    }
}
