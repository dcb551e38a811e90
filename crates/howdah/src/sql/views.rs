//! RDDs as views of SQL.

use super::served::{Scanned, Served};
use super::sql_error;
use crate::driver::Origin;
use crate::save_rows::{BATCH_BYTES, batches, changed, schema_of, signed};
use crate::{Context, Data, Rdd, Records, Result};
use arrow_schema::SchemaRef;
use howdah_core::classify;
use howdah_sql::{Batch, Insertion, Wanted};

#[derive(Clone)]
pub(super) struct View {
    pub(super) name: String,
    pub(super) rows: Rdd<Batch>,
    schema: SchemaRef,
}

impl<T: Data> Rdd<T> {
    /// Lets later SQL of this context read the records, which must be structs, as the view `name`.
    ///
    /// Each statement computes the RDD in its own tasks, or reads what is cached of it. The view lasts until
    /// [`Context::drop_temp_view`], or until the context that [`init`](crate::init) or a builder gave is dropped.
    /// This costs what [`Self::num_partitions`] does, and fails if the name is taken.
    ///
    /// ```
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Score { points: i64 }
    ///
    /// let context = howdah::Context::local(2);
    /// context.parallelize([3, 4], 2).map(|points| Score { points }).create_temp_view("scores")?;
    /// assert_eq!(context.sql("select sum(points) from scores")?[0].to_vec::<(i64,)>()?, [(7,)]);
    /// # Ok::<(), howdah::Error>(())
    /// ```
    #[track_caller]
    pub fn create_temp_view(&self, name: &str) -> Result<()> {
        self.name_view(Origin::here("create_temp_view"), name, false)
    }

    /// As [`Self::create_temp_view`], in place of any view that has this name.
    #[track_caller]
    pub fn create_or_replace_temp_view(&self, name: &str) -> Result<()> {
        self.name_view(Origin::here("create_or_replace_temp_view"), name, true)
    }

    fn name_view(&self, origin: Origin, name: &str, replaces: bool) -> Result<()> {
        let refuse = |reason: &str| Err(classify::invalid(format_args!("{origin}: the view {name:?} {reason}")));
        if name.is_empty() || name.contains(['.', '/']) {
            return refuse("needs a name with no dot and no slash, since it is in no database");
        }
        let columns =
            Batch::of_columns(&changed(&*schema_of::<T>().map_err(|it| classify::locate(origin, it))?, signed));
        let schema = columns.0.schema();
        let rows = self.transform(origin, Default::default(), columns, |columns, records, _| {
            let conform = move |batch| Batch(batch).conformed_to(&columns).map_err(sql_error);
            Ok(Records::try_new(batches(records, BATCH_BYTES)?.map(conform)))
        });
        // Planning an RDD may run a job, which cannot be done while a statement is planned.
        self.reporting(origin, || rows.num_partitions())?;
        let mut views = self.context().driver.views.lock();
        let Some(views) = &mut *views else {
            return refuse("would outlive its Context; keep the one that howdah::init or the builder gave");
        };
        if !replaces && views.contains_key(&name.to_lowercase()) {
            return refuse("already exists; use create_or_replace_temp_view");
        }
        views.insert(name.to_lowercase(), Box::new(View { name: name.to_owned(), rows, schema }));
        Ok(())
    }
}

impl Context {
    /// Forgets a view of [`Rdd::create_temp_view`], and says whether there was one.
    pub fn drop_temp_view(&self, name: &str) -> bool {
        self.driver.views.lock().as_mut().is_some_and(|views| views.remove(&name.to_lowercase()).is_some())
    }

    pub(super) fn views(&self) -> Vec<View> {
        let views = self.driver.views.lock();
        views.iter().flatten().filter_map(|(_, view)| view.downcast_ref().cloned()).collect()
    }
}

impl Served for View {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn scan(&self, origin: Origin, wanted: &Wanted) -> Result<Scanned> {
        let rows = self.rows.transform(origin, Default::default(), wanted.columns.clone(), |columns, batches, _| {
            Ok(Records::try_new(
                batches.map(move |batch| batch.0.project(&columns).map(Batch).map_err(classify::invalid)),
            ))
        });
        Ok(Scanned { rows, description: format!("the RDD {}", self.name), estimated_rows: None })
    }

    fn insert(&self, _: Origin, _: &Rdd<Batch>, _: &Insertion) -> Result<u64> {
        Err(classify::invalid(format_args!("{} is a view of an RDD, and cannot be written", self.name)))
    }
}
