//! Screenshots as an animated GIF, with no program beside ours.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use tabherd_config::{ErrorCode, ToolError};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;

use crate::blocking;

/// Few enough to be encoded within one call.
const MAX_FRAMES: usize = 200;
const MAX_BYTES: usize = 16 << 20;
/// The bounds on how long a frame shows: a script is too quick to follow, and a model too slow to sit through.
const MIN_FRAME_DELAY: Duration = Duration::from_millis(600);
const MAX_FRAME_DELAY: Duration = Duration::from_secs(2);
/// The palette is a cube of 6 levels a side, and then this many greys: pages are mostly grey.
const GREYS: usize = 39;
const CUBE: usize = 216;
/// The last index, for what has not changed since the frame before.
const UNCHANGED: u8 = 255;

#[derive(Default)]
pub struct Animation {
    /// JPEGs, each with when it was taken.
    frames: Vec<(Vec<u8>, Instant)>,
}

impl Animation {
    /// Adds a frame. Past the limits it drops every other one, so that the rest still span the whole time.
    pub fn add(&mut self, jpeg: Vec<u8>) {
        if self.frames.last().is_some_and(|(last, _)| *last == jpeg) {
            return;
        }
        let bytes: usize = self.frames.iter().map(|(jpeg, _)| jpeg.len()).sum();
        if self.frames.len() >= MAX_FRAMES || bytes + jpeg.len() > MAX_BYTES {
            self.frames = std::mem::take(&mut self.frames).into_iter().step_by(2).collect();
        }
        self.frames.push((jpeg, Instant::now()));
    }

    pub fn frames(&self) -> usize {
        self.frames.len()
    }

    pub async fn encode_gif(self) -> Result<Vec<u8>, ToolError> {
        if self.frames.is_empty() {
            return Err(ErrorCode::NotFound.because("The recording is over, and no page was shown in it."));
        }
        let failed =
            |error| ErrorCode::Unsupported.because(format!("The recording cannot be made: {error}."));
        blocking(move || self.encode().map_err(|error| error.to_string())).await.map_err(failed)
    }

    fn encode(&self) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
        let (mut width, mut height) = (1, 1);
        for (jpeg, _) in &self.frames {
            let mut decoder = JpegDecoder::new(ZCursor::new(jpeg));
            decoder.decode_headers()?;
            let size = decoder.info().ok_or("a frame has no size")?;
            (width, height) = (size.width.max(width), size.height.max(height));
        }
        let mut encoder = gif::Encoder::new(Vec::new(), width, height, &palette())?;
        encoder.set_repeat(gif::Repeat::Infinite)?;
        let mut shown = vec![UNCHANGED; usize::from(width) * usize::from(height)];
        for (number, (jpeg, taken)) in self.frames.iter().enumerate() {
            let mut pixels = indexed(jpeg, width.into(), height.into())?;
            for (pixel, shown) in pixels.iter_mut().zip(&mut shown) {
                if std::mem::replace(shown, *pixel) == *pixel {
                    *pixel = UNCHANGED;
                }
            }
            let lasts = self.frames.get(number + 1).map_or(MAX_FRAME_DELAY, |(_, next)| *next - *taken);
            encoder.write_frame(&gif::Frame {
                width,
                height,
                delay: (lasts.clamp(MIN_FRAME_DELAY, MAX_FRAME_DELAY).as_millis() / 10) as u16,
                transparent: Some(UNCHANGED),
                dispose: gif::DisposalMethod::Keep,
                buffer: Cow::Owned(pixels),
                ..gif::Frame::default()
            })?;
        }
        Ok(encoder.into_inner()?)
    }
}

fn palette() -> Vec<u8> {
    let cube =
        (0..CUBE).flat_map(|index| [index / 36, index / 6 % 6, index % 6].map(|level| level as u8 * 51));
    let greys = (0..GREYS).flat_map(|index| [(index * 255 / (GREYS - 1)) as u8; 3]);
    cube.chain(greys).chain([0; 3]).collect()
}

/// Maps a frame to the palette. One that is smaller, after a resize, lies in the corner on black.
fn indexed(jpeg: &[u8], width: usize, height: usize) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let mut decoder = JpegDecoder::new(ZCursor::new(jpeg));
    let colours = decoder.decode()?;
    let own_width = usize::from(decoder.info().ok_or("a frame has no size")?.width);
    let mut pixels = vec![0; width * height];
    for (row, colours) in pixels.chunks_mut(width).zip(colours.chunks(own_width * 3)) {
        for (pixel, colour) in row.iter_mut().zip(colours.as_chunks::<3>().0) {
            *pixel = nearest(*colour);
        }
    }
    Ok(pixels)
}

fn nearest([red, green, blue]: [u8; 3]) -> u8 {
    let level = |channel: u8, levels: usize| (usize::from(channel) * (levels - 1) + 127) / 255;
    let is_grey = red.abs_diff(green) < 20 && blue.abs_diff(green) < 20;
    let index = match is_grey {
        true => CUBE + level(green, GREYS),
        false => level(red, 6) * 36 + level(green, 6) * 6 + level(blue, 6),
    };
    index as u8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_film_keeps_its_start_and_its_end() {
        let mut animation = Animation::default();
        for number in 0..1000u32 {
            animation.add(number.to_be_bytes().to_vec());
            animation.add(number.to_be_bytes().to_vec());
        }
        assert!((MAX_FRAMES / 2..=MAX_FRAMES).contains(&animation.frames()));
        assert_eq!(
            [&animation.frames[0].0, &animation.frames[animation.frames() - 1].0],
            [&[0, 0, 0, 0], &[0, 0, 3, 231]]
        );
    }

    #[test]
    fn each_colour_gets_one_near_it() {
        let palette = palette();
        for colour in [[0, 0, 0], [255, 255, 255], [240, 240, 245], [200, 30, 30], [10, 90, 250]] {
            let shown = &palette[usize::from(nearest(colour)) * 3..][..3];
            assert!(colour.iter().zip(shown).all(|(wanted, got)| wanted.abs_diff(*got) <= 26), "{colour:?}");
        }
    }
}
