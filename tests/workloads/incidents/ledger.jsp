<%@ page session="false" %><%= shop.Ledger.handle(request.getParameter("action")) %>
