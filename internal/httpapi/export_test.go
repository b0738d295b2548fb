package httpapi

import "github.com/labstack/echo/v4"

// Router returns the routes of a gateway without parts.
func Router() *echo.Echo { return new(API).routes() }
