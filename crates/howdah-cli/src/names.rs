//! Paths as lines of output.

use howdah::hadoop::FilePath;

/// `path` with its control characters escaped, so that a name cannot add a line or steer the terminal.
pub(crate) fn shown(path: &FilePath) -> String {
    let mut text = String::new();
    for character in path.to_string().chars() {
        if character.is_control() { text.extend(character.escape_default()) } else { text.push(character) }
    }
    text
}
