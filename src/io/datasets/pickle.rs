//! Parses a Python pickle as plain data. No global is imported and no code is executed: a call is
//! recorded with its arguments. The opcodes are those of Python's `pickletools`.

use std::collections::HashMap;

use crate::error::{Error, Result, bail};

/// An index into the pickle's objects. References are indices, so reference cycles need no handling.
type ObjectId = usize;

enum Object<'a> {
    Other,
    Number(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
    /// A list, a tuple or a set.
    Items(Vec<ObjectId>),
    /// A module attribute, without the module's name.
    Global(&'a str),
    /// A dictionary, or the result of a call.
    Instance(Box<Instance>),
    /// A persistent id, by which PyTorch refers to a storage outside the pickle.
    Persistent(ObjectId),
}

#[derive(Default)]
struct Instance {
    /// The callable and its argument tuple.
    call: Option<(ObjectId, ObjectId)>,
    state: Option<ObjectId>,
    /// Alternating keys and values.
    entries: Vec<ObjectId>,
}

pub struct Pickle<'a> {
    objects: Vec<Object<'a>>,
    root: ObjectId,
}

/// One object of a pickle. Each accessor returns `None` for an object of another type.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    objects: &'a [Object<'a>],
    id: ObjectId,
}

impl<'a> Pickle<'a> {
    /// Protocols 2 to 5.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut unpickler = Unpickler { remaining_bytes: bytes, ..Unpickler::default() };
        loop {
            match unpickler.read_bytes(1)?[0] {
                b'.' => return Ok(Self { root: unpickler.pop()?, objects: unpickler.objects }),
                opcode => unpickler.execute_opcode(opcode)?,
            }
        }
    }

    pub fn get_root(&self) -> Value<'_> {
        Value { objects: &self.objects, id: self.root }
    }
}

impl<'a> Value<'a> {
    fn get_object(self) -> &'a Object<'a> {
        &self.objects[self.id]
    }

    fn with_id(self, id: ObjectId) -> Self {
        Self { id, ..self }
    }

    fn as_instance(self) -> Option<&'a Instance> {
        if let Object::Instance(instance) = self.get_object() { Some(instance) } else { None }
    }

    /// A boolean is 0 or 1.
    pub fn as_number(self) -> Option<f64> {
        if let Object::Number(number) = *self.get_object() { Some(number) } else { None }
    }

    pub fn as_count(self) -> Option<usize> {
        self.as_number().filter(|number| (0.0..1e15).contains(number)).map(|number| number as usize)
    }

    pub fn as_text(self) -> Option<&'a str> {
        if let Object::Text(text) = *self.get_object() { Some(text) } else { None }
    }

    pub fn as_bytes(self) -> Option<&'a [u8]> {
        if let Object::Bytes(bytes) = *self.get_object() { Some(bytes) } else { None }
    }

    pub fn as_global(self) -> Option<&'a str> {
        if let Object::Global(name) = *self.get_object() { Some(name) } else { None }
    }

    pub fn as_persistent_id(self) -> Option<Self> {
        if let Object::Persistent(id) = *self.get_object() { Some(self.with_id(id)) } else { None }
    }

    pub fn as_items(self) -> Option<impl ExactSizeIterator<Item = Self>> {
        let Object::Items(ids) = self.get_object() else { return None };
        Some(ids.iter().map(move |&id| self.with_id(id)))
    }

    pub fn get_item(self, index: usize) -> Option<Self> {
        let Object::Items(ids) = self.get_object() else { return None };
        ids.get(index).map(|&id| self.with_id(id))
    }

    pub fn get(self, key: &str) -> Option<Self> {
        let entry = self
            .as_instance()?
            .entries
            .as_chunks::<2>()
            .0
            .iter()
            .rfind(|entry| self.with_id(entry[0]).as_text() == Some(key));
        entry.map(|entry| self.with_id(entry[1]))
    }

    /// A dictionary's string keys.
    pub fn list_keys(self) -> Option<impl Iterator<Item = &'a str>> {
        Some(self.as_instance()?.entries.iter().step_by(2).filter_map(move |&id| self.with_id(id).as_text()))
    }

    /// The callable's name and its argument tuple.
    pub fn as_call(self) -> Option<(&'a str, Self)> {
        let (callee, arguments) = self.as_instance()?.call?;
        Some((self.with_id(callee).as_global()?, self.with_id(arguments)))
    }

    pub fn get_state(self) -> Option<Self> {
        self.as_instance()?.state.map(|id| self.with_id(id))
    }
}

#[derive(Default)]
struct Unpickler<'a> {
    remaining_bytes: &'a [u8],
    objects: Vec<Object<'a>>,
    stack: Vec<ObjectId>,
    marks: Vec<usize>,
    memo: HashMap<usize, ObjectId>,
}

fn make_malformed_error() -> Error {
    Error::Input("the pickle is corrupt or truncated".into())
}

impl<'a> Unpickler<'a> {
    fn read_bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.remaining_bytes.split_off(..count).ok_or_else(make_malformed_error)
    }

    /// A little-endian number of `width` bytes.
    fn read_unsigned(&mut self, width: usize) -> Result<usize> {
        Ok(self.read_bytes(width)?.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    /// A byte string preceded by its length, an integer of `width` bytes.
    fn read_length_prefixed(&mut self, width: usize) -> Result<&'a [u8]> {
        self.read_unsigned(width).and_then(|count| self.read_bytes(count))
    }

    fn read_line(&mut self) -> Result<&'a [u8]> {
        let length =
            self.remaining_bytes.iter().position(|&byte| byte == b'\n').ok_or_else(make_malformed_error)?;
        Ok(&self.read_bytes(length + 1)?[..length])
    }

    fn pop(&mut self) -> Result<ObjectId> {
        self.stack.pop().ok_or_else(make_malformed_error)
    }

    fn peek(&self) -> Result<ObjectId> {
        self.stack.last().copied().ok_or_else(make_malformed_error)
    }

    fn pop_many(&mut self, count: usize) -> Result<Vec<ObjectId>> {
        Ok(self.stack.split_off(self.stack.len().checked_sub(count).ok_or_else(make_malformed_error)?))
    }

    fn pop_to_mark(&mut self) -> Result<Vec<ObjectId>> {
        let count = self.marks.pop().and_then(|mark| self.stack.len().checked_sub(mark));
        self.pop_many(count.ok_or_else(make_malformed_error)?)
    }

    fn execute_opcode(&mut self, opcode: u8) -> Result<()> {
        let decode_text = |bytes| str::from_utf8(bytes).map_or(Object::Bytes(bytes), Object::Text);
        let object = match opcode {
            b'N' => Object::Other,
            0x88 | 0x89 => Object::Number(f64::from(0x89 - opcode)),
            b'K' => Object::Number(self.read_unsigned(1)? as f64),
            b'M' => Object::Number(self.read_unsigned(2)? as f64),
            b'J' => Object::Number(decode_signed(self.read_bytes(4)?)),
            0x8a => Object::Number(decode_signed(self.read_length_prefixed(1)?)),
            0x8b => Object::Number(decode_signed(self.read_length_prefixed(4)?)),
            b'G' => Object::Number(f64::from_bits((self.read_unsigned(8)? as u64).swap_bytes())),
            0x8c | b'U' => decode_text(self.read_length_prefixed(1)?),
            b'X' | b'T' => decode_text(self.read_length_prefixed(4)?),
            0x8d => decode_text(self.read_length_prefixed(8)?),
            b'C' => Object::Bytes(self.read_length_prefixed(1)?),
            b'B' => Object::Bytes(self.read_length_prefixed(4)?),
            0x8e | 0x96 => Object::Bytes(self.read_length_prefixed(8)?),
            b')' | b']' | 0x8f => Object::Items(Vec::new()),
            0x85..=0x87 => Object::Items(self.pop_many(usize::from(opcode - 0x84))?),
            b't' | b'l' | 0x91 => Object::Items(self.pop_to_mark()?),
            b'}' => Object::Instance(Box::default()),
            b'c' => Object::Global(
                self.read_line().and_then(|_| self.read_line()).map(str::from_utf8)?.unwrap_or_default(),
            ),
            0x93 => match self.pop_many(2).map(|operands| &self.objects[operands[1]])? {
                Object::Text(name) => Object::Global(name),
                _ => return Err(make_malformed_error()),
            },
            b'R' | 0x81 | 0x92 => {
                let operands = self.pop_many(if opcode == 0x92 { 3 } else { 2 })?;
                Object::Instance(Box::new(Instance {
                    call: Some((operands[0], operands[1])),
                    ..Instance::default()
                }))
            }
            b'Q' => Object::Persistent(self.pop()?),
            _ => return self.execute_stack_opcode(opcode),
        };
        self.stack.push(self.objects.len());
        self.objects.push(object);
        Ok(())
    }

    /// The opcodes that create no object.
    fn execute_stack_opcode(&mut self, opcode: u8) -> Result<()> {
        match opcode {
            0x80 => drop(self.read_bytes(1)?),
            0x95 => drop(self.read_bytes(8)?),
            0x98 => {}
            b'(' => self.marks.push(self.stack.len()),
            b'0' => drop(self.pop()?),
            b'1' => drop(self.pop_to_mark()?),
            b'2' => self.stack.push(self.peek()?),
            0x94 => drop(self.memo.insert(self.memo.len(), self.peek()?)),
            b'q' | b'r' => {
                let key = self.read_unsigned(if opcode == b'q' { 1 } else { 4 })?;
                self.memo.insert(key, self.peek()?);
            }
            b'h' | b'j' => {
                let key = self.read_unsigned(if opcode == b'h' { 1 } else { 4 })?;
                self.stack.push(*self.memo.get(&key).ok_or_else(make_malformed_error)?);
            }
            b'a' | b'b' | b's' | b'e' | b'u' | 0x90 => {
                let operands = match opcode {
                    b'a' | b'b' => self.pop_many(1)?,
                    b's' => self.pop_many(2)?,
                    _ => self.pop_to_mark()?,
                };
                let target = self.peek()?;
                match (opcode, &mut self.objects[target]) {
                    (b'b', Object::Instance(instance)) => instance.state = Some(operands[0]),
                    (b's' | b'u', Object::Instance(instance)) => instance.entries.extend(operands),
                    (b'a' | b'e' | 0x90, Object::Items(items)) => items.extend(operands),
                    _ => {}
                }
            }
            _ => bail!("the pickle is corrupt, or older than protocol 2 (it has the opcode {opcode:#04x})"),
        }
        Ok(())
    }
}

/// Little-endian two's complement.
fn decode_signed(bytes: &[u8]) -> f64 {
    let sign = if bytes.last().is_some_and(|&last| last >= 0x80) { -1.0 } else { 0.0 };
    bytes.iter().rfold(sign, |number, &byte| number * 256.0 + f64::from(byte))
}
