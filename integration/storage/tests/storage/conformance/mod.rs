//! What must hold alike on local disk, S3 and HDFS.

/// Makes three tests of each named function, one for each store.
macro_rules! on_every_store {
    ($($case:ident),* $(,)?) => {
        on_every_store!(@store local: $($case),*);
        on_every_store!(@store s3: $($case),*);
        on_every_store!(@store hdfs: $($case),*);
    };
    (@store $store:ident: $($case:ident),*) => {
        mod $store {
            $(
                #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
                async fn $case() {
                    let place = crate::place::Place::$store().await;
                    super::$case(&place).await;
                    place.remove().await;
                }
            )*
        }
    };
}

mod commit;
mod files;
mod merge;
mod objects;
mod shuffle;

const AWKWARD_NAMES: [&str; 14] = [
    "with space",
    "100%",
    "a%20b",
    "a+b",
    "log#1",
    "what?",
    "a,b",
    "[x]",
    "{y}",
    "*",
    "k=v&w",
    "<q>\"'",
    "back\\slash",
    "données-数据-🐘",
];
