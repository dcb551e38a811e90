//! The file systems that every Howdah process has.

use howdah_hadoop::{Configuration, FileSystems};

/// Local disk, HDFS and S3, by URL scheme. Nothing is contacted until a path is used.
pub fn file_systems(configuration: Configuration) -> FileSystems {
    let mut file_systems = FileSystems::new(configuration);
    howdah_hdfs::register(&mut file_systems);
    howdah_s3::register(&mut file_systems);
    file_systems
}
