//! The rows of TPC-DS's tables.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use tpcdsgen::config::{SessionBuilder, Table};
use tpcdsgen::row;

/// Writes a file for each table, with bars between values.
pub(super) fn generate(folder: &Path, scale: f64) {
    fs::create_dir_all(folder).unwrap();
    let session = SessionBuilder::new().with_scale_factor(scale).build().unwrap();
    macro_rules! tables {
        ($($table:ident: $generator:ident,)*) => {$(
            let count = session.get_scaling().get_row_count(Table::$table);
            write(&folder.join(Table::$table.get_name()), row::$generator::new(session.clone(), count));
        )*};
    }
    tables! {
        CallCenter: CallCenterRowGenerator,
        CatalogPage: CatalogPageRowGenerator,
        CatalogReturns: CatalogReturnsRowGenerator,
        CatalogSales: CatalogSalesRowGenerator,
        Customer: CustomerRowGenerator,
        CustomerAddress: CustomerAddressRowGenerator,
        CustomerDemographics: CustomerDemographicsRowGenerator,
        DateDim: DateDimRowGenerator,
        HouseholdDemographics: HouseholdDemographicsRowGenerator,
        IncomeBand: IncomeBandRowGenerator,
        Inventory: InventoryRowGenerator,
        Item: ItemRowGenerator,
        Promotion: PromotionRowGenerator,
        Reason: ReasonRowGenerator,
        ShipMode: ShipModeRowGenerator,
        Store: StoreRowGenerator,
        StoreReturns: StoreReturnsRowGenerator,
        StoreSales: StoreSalesRowGenerator,
        TimeDim: TimeDimRowGenerator,
        Warehouse: WarehouseRowGenerator,
        WebPage: WebPageRowGenerator,
        WebReturns: WebReturnsRowGenerator,
        WebSales: WebSalesRowGenerator,
        WebSite: WebSiteRowGenerator,
    }
}

fn write(path: &Path, rows: impl Iterator<Item = impl Display>) {
    let mut file = BufWriter::new(File::create(path).unwrap());
    for row in rows {
        writeln!(file, "{}", row.to_string().strip_suffix('|').unwrap()).unwrap();
    }
    file.flush().unwrap();
}
