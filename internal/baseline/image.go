package baseline

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"

	"github.com/orisano/pixelmatch"
)

// maxSide bounds each side, as two pictures are compared on a canvas that holds both.
const maxSide = 8192

// shade is how far apart, from 0 to 1, two colours must be to differ. The usual
// 0.1 cannot tell white from the pale red behind an error.
const shade = 0.02

// Image compares two PNGs, of which a share of the pixels, from 0 to 1, may differ.
// An error means that one of them cannot be read.
func Image(want, got []byte, tolerance float64) (Result, error) {
	if bytes.Equal(want, got) {
		return Result{Holds: true, Detail: "the same"}, nil
	}
	wanted, err := decode(want)
	if err != nil {
		return Result{}, err
	}
	seen, err := decode(got)
	if err != nil {
		return Result{}, err
	}
	all := wanted.Bounds().Union(seen.Bounds())
	var difference image.Image
	count, err := pixelmatch.MatchPixel(extend(wanted, all), extend(seen, all), pixelmatch.Threshold(shade), pixelmatch.IncludeAntiAlias, pixelmatch.WriteTo(&difference))
	if err != nil {
		return Result{}, err
	}
	share := float64(count) / float64(all.Dx()*all.Dy())
	result := Result{Holds: share <= tolerance, Detail: fmt.Sprintf("%d pixels differ (%.3g%%), and the tolerance is %.3g%%", count, 100*share, 100*tolerance)}
	if size, should := seen.Bounds().Size(), wanted.Bounds().Size(); size != should {
		result = Result{Detail: fmt.Sprintf("it is %dx%d, and the baseline is %dx%d", size.X, size.Y, should.X, should.Y)}
	}
	if difference == nil {
		return result, nil
	}
	var out bytes.Buffer
	err = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, difference)
	result.Difference = out.Bytes()
	return result, err
}

func decode(data []byte) (image.Image, error) {
	if bytes.HasPrefix(data, []byte("version https://git-lfs")) {
		return nil, errors.New("it is a pointer of Git LFS; commit the picture itself")
	}
	config, err := png.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if config.Width > maxSide || config.Height > maxSide {
		return nil, fmt.Errorf("it is larger than any screenshot, which is at most %d pixels each way", maxSide)
	}
	return png.Decode(bytes.NewReader(data))
}

// extend puts a picture in the corner of a canvas, in a colour that pages do not use.
func extend(picture image.Image, to image.Rectangle) image.Image {
	canvas := image.NewRGBA(to)
	draw.Draw(canvas, to, image.NewUniform(color.RGBA{0, 0xff, 0xff, 0xff}), image.Point{}, draw.Src)
	draw.Draw(canvas, picture.Bounds(), picture, image.Point{}, draw.Src)
	return canvas
}
