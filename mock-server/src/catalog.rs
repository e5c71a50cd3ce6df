//! Finds an article by message id, or by its number in the one newsgroup.

use std::collections::HashMap;

use crate::message_id::MessageId;
use crate::post::PostedFile;

pub struct Catalog {
    files: Vec<PostedFile>,
    by_key: HashMap<u64, usize>,
    /// For each file, how many articles come before it.
    articles_before: Vec<u64>,
    articles: u64,
}

/// Indexes into the catalog.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub file: usize,
    pub part: u32,
}

impl Catalog {
    pub fn new(files: Vec<PostedFile>) -> Self {
        let by_key = files.iter().enumerate().map(|(index, file)| (file.key(), index)).collect();
        let (mut articles_before, mut articles) = (Vec::new(), 0);
        for file in &files {
            articles_before.push(articles);
            articles += u64::from(file.parts());
        }
        Self { files, by_key, articles_before, articles }
    }

    pub fn files(&self) -> &[PostedFile] {
        &self.files
    }

    pub fn articles(&self) -> u64 {
        self.articles
    }

    /// Counts from 0, over all files.
    pub fn index(&self, place: Place) -> usize {
        self.articles_before[place.file] as usize + place.part as usize - 1
    }

    /// Of the articles that the server has.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        let listed = self.files.iter().enumerate();
        let places = listed.flat_map(|(file, posted)| (1..=posted.parts()).map(move |part| Place { file, part }));
        places.filter_map(|place| self.if_present(place))
    }

    /// Of an article that an NZB lists, even if the server has lost it.
    pub fn by_id(&self, id: &str) -> Option<Place> {
        let MessageId { key, part } = MessageId::parse(id)?;
        self.if_listed(Place { file: *self.by_key.get(&key)?, part })
    }

    pub fn by_number(&self, number: u64) -> Option<Place> {
        let file = self.articles_before.partition_point(|&before| before < number).checked_sub(1)?;
        let part = (number - self.articles_before[file]).try_into().ok()?;
        self.if_present(Place { file, part })
    }

    pub fn if_present(&self, place: Place) -> Option<Place> {
        self.if_listed(place).filter(|place| !self.files[place.file].missing().contains(&place.part))
    }

    fn if_listed(&self, place: Place) -> Option<Place> {
        (1..=self.files[place.file].parts()).contains(&place.part).then_some(place)
    }
}
