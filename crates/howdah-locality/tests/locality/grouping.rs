use proptest::collection::vec;

use super::*;

fn on(hosts: impl IntoIterator<Item = usize>) -> Vec<Host> {
    hosts.into_iter().map(|number| Host::named(format!("dn{number}"))).collect()
}

fn sizes(groups: &[Group]) -> Vec<usize> {
    groups.iter().map(|group| group.parents.len()).collect()
}

fn local_parents(parents: &[Vec<Host>], groups: &[Group]) -> usize {
    let is_local =
        |group: &Group, parent: usize| group.host.as_ref().is_some_and(|host| parents[parent].contains(host));
    groups.iter().map(|group| group.parents.iter().filter(|&&parent| is_local(group, parent)).count()).sum()
}

#[test]
fn parents_without_hosts_are_cut_into_runs() {
    let runs = |count, target| Vec::from_iter(coalesce(&vec![vec![]; count], target).into_iter().map(|g| g.parents));
    assert_eq!(runs(10, 3), [vec![0, 1, 2], vec![3, 4, 5], vec![6, 7, 8, 9]]);
    assert_eq!(runs(2, 5), [[0], [1]]);
    assert_eq!(runs(2, 0), [[0, 1]]);
    assert!(runs(0, 3).is_empty());
}

#[test]
fn parents_listed_host_by_host_make_even_local_groups() {
    for (hosts, target) in [(2, 50), (5, 5), (10, 20), (1, 4)] {
        let parents: Vec<_> = (0..1_000).map(|parent| on([parent * hosts / 1_000])).collect();
        let groups = coalesce(&parents, target);
        assert_eq!(sizes(&groups), vec![1_000 / target; target]);
        assert_eq!(local_parents(&parents, &groups), 1_000);
    }
}

#[test]
fn locality_wins_up_to_the_slack_and_balance_beyond_it() {
    for (on_first, expected) in [(54, [54, 46]), (70, [55, 45])] {
        let parents: Vec<_> = (0..100).map(|parent| on([usize::from(parent >= on_first)])).collect();
        assert_eq!(sizes(&coalesce(&parents, 2)), expected);
    }
}

#[test]
fn replicas_are_used_to_even_out_groups() {
    let parents: Vec<_> = (0..10_000).map(|parent| on([parent / 200, parent * 7 % 50, parent * parent % 47])).collect();
    let groups = coalesce(&parents, 100);
    assert_eq!(local_parents(&parents, &groups), 10_000);
    assert!(sizes(&groups).iter().all(|size| (85..=115).contains(size)), "{:?}", sizes(&groups));
}

#[test]
fn two_spellings_of_a_host_share_a_group() {
    let parents = ["dn1.example.com", "dn2", "DN1", "dn2.example.com"].map(|name| vec![Host::named(name)]);
    assert!(coalesce(&parents, 2).iter().map(|group| &group.parents).eq(&[[0, 2], [1, 3]]));
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn groups_hold_each_parent_once_and_stay_within_the_slack(
        parents in vec(vec(0..12usize, 0..4).prop_map(on), 1..120),
        target in prop_oneof![1..8usize, 1..130usize],
    ) {
        let groups = coalesce(&parents, target);
        prop_assert_eq!(&groups, &coalesce(&parents, target));
        prop_assert_eq!(groups.len(), target.min(parents.len()));
        let mut all: Vec<usize> = groups.iter().flat_map(|group| group.parents.clone()).collect();
        all.sort_unstable();
        prop_assert!(all.into_iter().eq(0..parents.len()));
        let (least, most) = (sizes(&groups).into_iter().min().unwrap(), sizes(&groups).into_iter().max().unwrap());
        prop_assert!(least > 0 && most - least <= (parents.len() / 10).max(1));
        for group in &groups {
            let mut hosts = group.parents.iter().flat_map(|&parent| &parents[parent]);
            match &group.host {
                Some(chosen) => prop_assert!(hosts.any(|host| host == chosen)),
                None => prop_assert!(hosts.next().is_none()),
            }
        }
    }
}
