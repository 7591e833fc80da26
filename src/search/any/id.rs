//! The type of an id.

use std::fmt;
use std::sync::Arc;

/// The caller's name for a row. The ids of one index are all integers, or all text.
///
/// ```
/// use cosimd::Id;
///
/// assert_eq!(Id::from(7), Id::Integer(7));
/// assert_eq!(Id::from("doc-7").to_string(), "doc-7");
/// ```
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Id {
    /// An integer.
    Integer(i64),
    /// A string, which is cheap to clone.
    Text(Arc<str>),
}

macro_rules! id_from {
    ($($type:ty => $Case:ident),*) => {
        $(impl From<$type> for Id {
            fn from(id: $type) -> Self {
                Self::$Case(id.into())
            }
        })*
    };
}

id_from!(i64 => Integer, i32 => Integer, u32 => Integer, &str => Text, String => Text, Arc<str> => Text);

impl From<&String> for Id {
    fn from(id: &String) -> Self {
        id.as_str().into()
    }
}

impl From<&Self> for Id {
    fn from(id: &Self) -> Self {
        id.clone()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(id) => id.fmt(f),
            Self::Text(id) => id.fmt(f),
        }
    }
}

/// Text is quoted.
impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(id) => id.fmt(f),
            Self::Text(id) => id.fmt(f),
        }
    }
}
