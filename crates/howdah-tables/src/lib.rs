//! Tables in files, read as Spark reads them: splits in, Arrow out.
