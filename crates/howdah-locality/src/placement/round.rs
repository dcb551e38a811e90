//! One call of `assign`: fills the slots on offer, best level first.

use std::collections::{HashMap, VecDeque};

use super::queues::{Queues, Ticket};
use crate::Locality;

/// An executor with free slots.
#[derive(Debug)]
pub(super) struct Bidder {
    pub(super) executor: usize,
    /// Its position in the caller's list.
    pub(super) offer: usize,
    pub(super) slots: u32,
}

/// A task given to a bidder. Until the round ends it may still move to another of its homes.
#[derive(Debug)]
pub(super) struct Pick {
    pub(super) ticket: Ticket,
    pub(super) bidder: usize,
    pub(super) locality: Locality,
}

#[derive(Debug)]
pub(super) struct Round {
    pub(super) bidders: Vec<Bidder>,
    pub(super) picks: Vec<Pick>,
    pub(super) limit: usize,
}

impl Round {
    pub(super) fn is_full(&self) -> bool {
        self.picks.len() >= self.limit
    }

    /// Deals one task to each bidder in turn, so that tasks spread, until `take` has nothing for any of them.
    pub(super) fn deal(&mut self, locality: Locality, mut take: impl FnMut(usize) -> Option<Ticket>) {
        let mut turns: VecDeque<usize> = self.with_free_slots().collect();
        while !self.is_full()
            && let Some(bidder) = turns.pop_front()
        {
            let Some(ticket) = take(self.bidders[bidder].executor) else { continue };
            self.picks.push(Pick { ticket, bidder, locality });
            self.bidders[bidder].slots -= 1;
            if self.bidders[bidder].slots > 0 {
                turns.push_back(bidder);
            }
        }
    }

    /// Starts as many tasks at their homes as the free slots allow: a maximum matching of slots to tasks.
    pub(super) fn match_homes(&mut self, level: Locality, queues: &mut Queues) {
        let first_pick = self.picks.len();
        self.deal(level, |executor| queues.take_at_home(executor, level));
        let left_out: Vec<usize> = self.with_free_slots().collect();
        if left_out.is_empty() || self.picks.len() == first_pick {
            return;
        }

        let mut search = Search { level, movable: HashMap::new(), exhausted: vec![false; self.bidders.len()] };
        (first_pick..self.picks.len()).for_each(|pick| search.note(pick, self.picks[pick].ticket, queues));
        for bidder in left_out {
            while self.bidders[bidder].slots > 0 && !self.is_full() && search.augment(bidder, self, queues) {
                self.bidders[bidder].slots -= 1;
            }
        }
    }

    fn with_free_slots(&self) -> impl Iterator<Item = usize> {
        (0..self.bidders.len()).filter(|&bidder| self.bidders[bidder].slots > 0)
    }
}

/// The search for augmenting paths at one level.
struct Search {
    level: Locality,
    /// For each executor, the picks that have a home on it.
    movable: HashMap<usize, Vec<usize>>,
    /// Bidders from which no chain leads to a pending task. That stays true for the rest of the round.
    exhausted: Vec<bool>,
}

impl Search {
    fn note(&mut self, pick: usize, ticket: Ticket, queues: &Queues) {
        queues.homes(ticket).for_each(|home| self.movable.entry(home).or_default().push(pick));
    }

    /// Finds `start` a task through a chain of bidders, in which each hands a pick to the one before it and the last
    /// takes a pending task in its place.
    fn augment(&mut self, start: usize, round: &mut Round, queues: &mut Queues) -> bool {
        struct Link {
            bidder: usize,
            /// The pick that this bidder hands over, and the link that gets it.
            hands: Option<(usize, usize)>,
        }

        if std::mem::replace(&mut self.exhausted[start], true) {
            return false;
        }
        let mut links = vec![Link { bidder: start, hands: None }];
        let mut at = 0;
        while let Some(&Link { bidder, .. }) = links.get(at) {
            let executor = round.bidders[bidder].executor;
            if let Some(ticket) = queues.take_at_home(executor, self.level) {
                self.note(round.picks.len(), ticket, queues);
                round.picks.push(Pick { ticket, bidder, locality: self.level });
                while let Some((pick, receiver)) = links[at].hands {
                    round.picks[pick].bidder = links[receiver].bidder;
                    at = receiver;
                }
                links.iter().for_each(|link| self.exhausted[link.bidder] = false);
                return true;
            }
            for &pick in self.movable.get(&executor).into_iter().flatten() {
                let holder = round.picks[pick].bidder;
                if !std::mem::replace(&mut self.exhausted[holder], true) {
                    links.push(Link { bidder: holder, hands: Some((pick, at)) });
                }
            }
            at += 1;
        }
        false
    }
}
