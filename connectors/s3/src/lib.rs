//! S3 for Howdah: fs.s3a settings and commit by deferred multipart upload.
