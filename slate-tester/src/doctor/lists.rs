//! Compact formatting of lists and counts.

/// Formats ascending numbers as ranges, such as `0-3,8`.
pub fn ranges(numbers: impl IntoIterator<Item = usize>) -> String {
    let range = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    Vec::from_iter(Vec::from_iter(numbers).chunk_by(|a, b| b.checked_sub(*a) == Some(1)).map(range)).join(",")
}

/// Shortens a comma-separated list to its first few items.
pub fn abridged(list: &str) -> String {
    const MOST_ITEMS: usize = 4;
    list.match_indices(',').nth(MOST_ITEMS - 1).map_or_else(|| list.into(), |(end, _)| format!("{},...", &list[..end]))
}

/// Formats a count with its noun, such as "1 rank" or "2 ranks".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Groups the items by key. The groups are in the order in which their keys first appear.
pub fn grouped<T, K: PartialEq>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<(K, Vec<T>)> {
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    for item in items {
        let key = key(&item);
        match groups.iter_mut().find(|(other, _)| *other == key) {
            Some((_, members)) => members.push(item),
            None => groups.push((key, vec![item])),
        }
    }
    groups
}
