//! Sizes, speeds, times, shares and ranges: what is accepted reads back the same from its stored form.
#![no_main]

#[path = "../mock-server/src/size.rs"]
mod size;
#[path = "../mock-server/src/values.rs"]
mod values;

use toml::Value;
use values::{Delay, Share, Span, Speed};

/// As it was read, and as it is read from what would be stored.
fn twice<T: Clone + Into<String> + TryFrom<Value, Error = String>>(text: &str) -> Option<(T, T)> {
    let value = T::try_from(text.into()).ok()?;
    Some((value.clone(), T::try_from(Value::String(value.into())).unwrap()))
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(bytes) = size::parse(text) {
        assert_eq!(size::parse(&bytes.to_string()), Ok(bytes));
        let shown = size::parse(&size::display(bytes.get())).unwrap();
        assert!((shown.get() as f64 / bytes.get() as f64 - 1.0).abs() < 0.06);
    }
    assert!(twice::<Speed>(text).is_none_or(|(first, again)| first == again));
    assert!(twice::<Delay>(text).is_none_or(|(first, again)| first.0 == again.0));
    assert!(twice::<Span>(text).is_none_or(|(first, again)| first.0 == again.0));
    assert!(twice::<Share>(text).is_none_or(|(first, again)| (first.0 - again.0).abs() < 1e-9));
});
