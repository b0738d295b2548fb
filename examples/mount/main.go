// Command mount is an echo app with a gateway under /live. The app's own session
// cookie decides who may read what.
package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"os"
	"os/signal"
	"sync"

	"github.com/labstack/echo/v4"

	"github.com/spillway-gateway/spillway"
)

func main() {
	app, gateway, err := newApp()
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	go func() { log.Print(app.Start("127.0.0.1:8080")); stop() }()
	<-ctx.Done()
	if err := errors.Join(gateway.Shutdown(context.Background()), app.Shutdown(context.Background())); err != nil {
		log.Print(err)
	}
}

func newApp() (*echo.Echo, *spillway.Gateway, error) {
	var sessions sync.Map // from a cookie to its user
	authenticate := func(r *http.Request) (spillway.Grant, error) {
		if cookie, err := r.Cookie("session"); err == nil {
			if user, known := sessions.Load(cookie.Value); known {
				return spillway.Grant{Subject: user.(string), Subscribe: []string{"orders"}}, nil
			}
		}
		return spillway.Grant{}, nil // anonymous
	}
	config := spillway.Config{Topics: []spillway.Rule{{Match: "orders", Policy: spillway.Latest}}}
	gateway, err := spillway.New(config, spillway.Options{Authenticate: authenticate})
	if err != nil {
		return nil, nil, err
	}

	app := echo.New()
	app.Any("/live*", echo.WrapHandler(http.StripPrefix("/live", gateway)))
	app.GET("/login/:user", func(c echo.Context) error { // a real app asks for a password
		session := rand.Text()
		sessions.Store(session, c.Param("user"))
		c.SetCookie(&http.Cookie{Name: "session", Value: session, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
		return c.Redirect(http.StatusSeeOther, "/live/?topic=orders")
	})
	app.POST("/orders/:id/:state", func(c echo.Context) error {
		data, _ := json.Marshal(map[string]string{"state": c.Param("state")}) // strings always encode
		if _, err := gateway.Publish(c.Request().Context(), "orders", spillway.Event{Key: c.Param("id"), Data: data}); err != nil {
			return err
		}
		return c.NoContent(http.StatusNoContent)
	})
	return app, gateway, nil
}
