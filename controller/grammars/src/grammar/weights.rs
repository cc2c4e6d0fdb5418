//! Weighs productions, so that random inputs are varied and still end soon.

use super::{Grammar, Production, START};

/// Recursion is damped until the mean input has at most this many tokens beyond the shortest.
const MAX_EXTRA_TOKENS: f32 = 40.0;
const DAMPINGS: [f32; 8] = [0.7, 0.5, 0.35, 0.25, 0.18, 0.12, 0.08, 0.04];
/// How many levels of recursion the estimate of the mean size follows.
const SIZE_ROUNDS: usize = 24;
/// How often the counts of alternatives are passed up the chains of single symbols.
const BREADTH_ROUNDS: usize = 4;
const MAX_BREADTH: f32 = 48.0;
/// A rule with more is an expression, even if one of them is `expr: expr ',' term`.
const MAX_LIST_PRODUCTIONS: usize = 4;
const SEPARATORS: [&[u8]; 3] = [b",", b";", b"\n"];

pub(super) fn assign(grammar: &mut Grammar) {
    let order = find_components(grammar);
    grammar.order = order.clone();
    mark_values(grammar);
    let plain = undamped_weights(grammar, &order);
    for damping in DAMPINGS {
        let damped = |(production, weight): (&Production, &f32)| {
            let component = grammar.symbols[production.rule].component;
            let held = production
                .symbols
                .iter()
                .map(|&symbol| &grammar.symbols[symbol]);
            let recursions = held.filter(|symbol| symbol.component == component).count();
            let recursions = recursions - usize::from(extends_list(grammar, production));
            weight * damping.powi(recursions.min(2) as i32)
        };
        let weights = Vec::from_iter(grammar.productions.iter().zip(&plain).map(damped));
        for symbol in &grammar.symbols {
            let total: f32 = symbol
                .productions
                .iter()
                .map(|&number| weights[number])
                .sum();
            for &number in &symbol.productions {
                grammar.productions[number].weight = weights[number] / total;
            }
        }
        if mean_tokens(grammar, &order)
            <= grammar.symbols[START].min_tokens as f32 + MAX_EXTRA_TOKENS
        {
            break;
        }
    }
}

/// Kosaraju's algorithm. Returns the symbols with each after those that it holds, cycles aside.
fn find_components(grammar: &mut Grammar) -> Vec<usize> {
    let mut is_seen = vec![false; grammar.symbols.len()];
    let (mut order, mut pending) = (Vec::new(), vec![(START, false)]);
    while let Some((symbol, is_finished)) = pending.pop() {
        if is_finished {
            order.push(symbol);
        } else if !std::mem::replace(&mut is_seen[symbol], true) {
            pending.push((symbol, true));
            pending.extend(grammar.children(symbol).map(|child| (child, false)));
        }
    }
    for (component, &root) in order.iter().enumerate().rev() {
        let mut pending = vec![root];
        while let Some(symbol) = pending.pop() {
            if std::mem::take(&mut is_seen[symbol]) {
                grammar.symbols[symbol].component = component;
                pending.extend(
                    grammar.symbols[symbol]
                        .uses
                        .iter()
                        .map(|&slot| grammar.rule_of(slot)),
                );
            }
        }
    }
    order
}

pub(super) fn mark_values(grammar: &mut Grammar) {
    for &number in &grammar.order {
        let symbol = &grammar.symbols[number];
        let is_single = symbol.productions.iter().all(|&production| {
            matches!(grammar.productions[production].symbols[..], [only] if grammar.symbols[only].is_single)
        });
        let is_open = symbol
            .token
            .as_ref()
            .is_some_and(|token| token.pattern.is_some());
        let holds_value = grammar
            .children(number)
            .any(|child| grammar.symbols[child].is_value);
        let symbol = &mut grammar.symbols[number];
        (symbol.is_single, symbol.is_value) = (is_single, is_single && (is_open || holds_value));
    }
}

/// Whether the production is like `list: list ',' item`, and unlike `sum: sum '+' term`.
fn extends_list(grammar: &Grammar, production: &Production) -> bool {
    let is_operator = |&number: &usize| {
        let symbol = &grammar.symbols[number];
        let spelling = symbol
            .token
            .as_ref()
            .and_then(|token| token.spellings.first());
        symbol.is_single
            && !symbol.is_value
            && !spelling.is_some_and(|text| SEPARATORS.contains(&&text[..]))
    };
    let rule = &grammar.symbols[production.rule];
    production.symbols.len() > 1
        && production
            .symbols
            .iter()
            .filter(|&&symbol| symbol == production.rule)
            .count()
            == 1
        && rule.productions.len() <= MAX_LIST_PRODUCTIONS
        && (rule.min_tokens == 0 || !production.symbols.iter().any(is_operator))
}

fn undamped_weights(grammar: &Grammar, order: &[usize]) -> Vec<f32> {
    let symbols = &grammar.symbols;
    // A component's depth is the number of productions on the heaviest path down from it.
    let mut depths = vec![0.0_f32; order.len()];
    let mut by_component = order.to_vec();
    by_component.sort_by_key(|&symbol| symbols[symbol].component);
    for members in by_component.chunk_by(|&a, &b| symbols[a].component == symbols[b].component) {
        let children = members.iter().flat_map(|&member| grammar.children(member));
        let below = children
            .map(|child| depths[symbols[child].component])
            .fold(0.0, f32::max);
        let rules = members
            .iter()
            .map(|&member| &symbols[member])
            .filter(|rule| !rule.is_single);
        let own: usize = rules.map(|rule| rule.productions.len()).sum();
        depths[symbols[members[0]].component] = below + own as f32;
    }

    // A lone symbol weighs as much as its alternatives would if they stood in its place.
    let mut breadths = vec![1.0_f32; symbols.len()];
    let mut weights = vec![1.0_f32; grammar.productions.len()];
    for &rule in order.iter().cycle().take(BREADTH_ROUNDS * order.len()) {
        let own = || {
            symbols[rule]
                .productions
                .iter()
                .map(|&number| (number, &grammar.productions[number]))
        };
        let is_fixed = |symbol: usize| symbols[symbol].is_single && !symbols[symbol].is_value;
        let keywords = own()
            .filter(|(_, one)| matches!(one.symbols[..], [only] if is_fixed(only)))
            .count();
        let mut total = 0.0;
        for (number, production) in
            own().filter(|(_, one)| !one.symbols.is_empty() && !extends_list(grammar, one))
        {
            let components = production
                .symbols
                .iter()
                .map(|&symbol| symbols[symbol].component);
            let lower = components.filter(|&component| component != symbols[rule].component);
            let richness = lower
                .map(|component| depths[component].cbrt())
                .fold(1.0, f32::max);
            weights[number] = match production.symbols[..] {
                // A name must outweigh the many keywords that may serve as one.
                [only] if symbols[only].is_value => {
                    value_weight(grammar, only) * (1.0 + keywords as f32 / 2.0)
                }
                [only] if only != rule => richness.max(breadths[only]),
                _ => richness,
            };
            total += weights[number];
        }
        breadths[rule] = if symbols[rule].is_single {
            1.0
        } else {
            total.clamp(1.0, MAX_BREADTH)
        };
        for (number, production) in own() {
            if production.symbols.is_empty() {
                weights[number] = total.max(1.0).sqrt();
            } else if extends_list(grammar, production) {
                // An input that is one list should seldom be empty.
                weights[number] = match total > 0.0 {
                    true => 0.6 * total,
                    false if symbols[rule].distance <= 1 => 4.0,
                    false => 1.5,
                };
            }
        }
    }
    weights
}

fn value_weight(grammar: &Grammar, symbol: usize) -> f32 {
    match &grammar.symbols[symbol].token {
        Some(token) if !token.is_name => 1.5,
        _ => 5.0,
    }
}

fn mean_tokens(grammar: &Grammar, order: &[usize]) -> f32 {
    let mut means = Vec::from_iter(
        grammar
            .symbols
            .iter()
            .map(|symbol| symbol.min_tokens as f32),
    );
    let rules = order
        .iter()
        .filter(|&&symbol| grammar.symbols[symbol].token.is_none());
    for &rule in (0..SIZE_ROUNDS).flat_map(|_| rules.clone()) {
        let productions = grammar.symbols[rule]
            .productions
            .iter()
            .map(|&number| &grammar.productions[number]);
        let share = |one: &Production| {
            one.weight * one.symbols.iter().map(|&symbol| means[symbol]).sum::<f32>()
        };
        means[rule] = productions.map(share).sum::<f32>().min(1e9);
    }
    means[START]
}
